"""The subcommands and their options."""

import csv
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from typing import Any, NoReturn

_MODEL = "a saved model, a saved search for its recommendation, or a text file of equations"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See '{self.prog} --help'.\n")


def parse(words: Sequence[str] | None) -> Namespace:
    """The options in `words`. A mistake ends the process with one line and exit code 2."""
    parser = _Parser(prog="workbench", description="Evolve short equations that simulate a plant.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, declare in _COMMANDS.items():
        summary = declare.__doc__
        declare(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    words = list(sys.argv[1:] if words is None else words)
    own = len(words)
    if words[:1] == ["lab"] and not {"-h", "--help"} & set(words):
        own = 1 + any(not word.startswith("-") for word in words[1:2])
    options = parser.parse_args(words[:own], Namespace(rest=words[own:]))
    if options.command == "fit" and not (options.output or options.template):
        commands.choices["fit"].error("the following arguments are required: --output")
    return options


def _fit(command: ArgumentParser) -> None:
    """Search for equations, and print the front and the recommended one."""
    add = command.add_argument
    add("files", nargs="+", metavar="FILE", help="a table for each experiment")
    add("--output", action="append", metavar="A,B", help="the columns to model, or the template's")
    add(
        "--inputs",
        type=names,
        metavar="A,B",
        help="default: the numeric columns that may drive it",
    )
    add("--static", action="store_true", help="each row is a steady state")

    add = command.add_argument_group("the search").add_argument
    add("--seconds", type=float, metavar="N", help="default: 10, unless --generations is given")
    add("--generations", type=int, metavar="N", help="with --seed, this repeats exactly")
    add("--seed", type=int, metavar="N", help="default: one is drawn and printed")
    add("--workers", type=int, metavar="N", help="threads; default: one for each core")
    add("--max-lag", type=int, metavar="N", help="default: 30, or what the data suggest")
    add("--no-feedthrough", action="store_true", help="u[k] may not act on y[k]")
    add("--method", default="default", metavar="NAME", help="the way to search")
    add("--template", metavar="FILE", help="equations whose unknown parts are to be filled in")
    many: dict[str, Any] = {"action": "append", "metavar": "TEXT"}
    add("--function", **many, help="a primitive of your own, as 'def f(x) = ...'; may be repeated")
    add("--forbid", **many, help="a nesting, such as 'exp within exp'; may be repeated")
    add("--objectives", type=names, metavar="A,B", help="default: rmse,size")
    add(
        "--goal",
        type=_goal,
        action="append",
        default=[],
        metavar="NAME=VALUE[:PRIORITY]",
        help="an upper bound on an objective, such as size=30:2; may be repeated",
    )

    results = _fitting(command, "the recommended model")
    results.add_argument(
        "--save-search", metavar="SEARCH.json", help="save the search, also each minute"
    )
    _reading(command)


def _refit(command: ArgumentParser) -> None:
    """Fit the numbers of a written or saved model, and print them with their errors."""
    add = command.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("files", nargs="+", metavar="FILE", help="a table for each experiment")
    kinds = ("auto", "none", "drift", "equations")
    add("--disturbance", choices=kinds, default="auto", help="what the errors are; default: auto")
    _fitting(command, "the fitted model")
    _reading(command)


def _fitting(command: ArgumentParser, model: str) -> Any:
    """The options of both ways to fit. Gives the group of the results."""
    add = command.add_argument
    for option, what in {"--keep": "use only", "--exclude": "leave out"}.items():
        ranges = {"nargs": 2, "action": "append", "default": [], "metavar": ("FIRST", "LAST")}
        add(option, **ranges, help=f"{what} this range of time; may be repeated")  # type: ignore[arg-type]

    add("--weights", metavar="NAME", help="the column that says how much each row counts")
    add("--loss", choices=("squared", "absolute"), default="squared", help="default: squared")

    results = command.add_argument_group("the results")
    add = results.add_mutually_exclusive_group().add_argument
    add("--test", action="append", metavar="FILE", help="data to score on, never to fit to")
    add("--holdout", type=_share, metavar="SHARE", help="the last rows as test data, such as 0.2")
    add = results.add_argument
    add("--warmup", type=int, metavar="N", help="measured outputs that start each scored run")
    add("--save", metavar="MODEL.json", help=f"save {model}")
    return results


def _simulate(command: ArgumentParser) -> None:
    """Run a model on data, and write the result as CSV."""
    add = command.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("files", nargs="+", metavar="FILE", help="a table for each experiment")
    add("--warmup", type=int, metavar="N", help="rows that set the start; default: the model's")
    add("--horizon", type=int, metavar="N", help="predict N steps ahead; default: free run")
    add("--out", metavar="FILE.csv", help="default: the standard output")
    _reading(command)


def _export(command: ArgumentParser) -> None:
    """Write a model in another language."""
    add = command.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("--to", required=True, metavar="LANGUAGE", help="such as python, c, st, matlab or latex")
    add("--out", metavar="FILE", help="default: the standard output")


def _lab(command: ArgumentParser) -> None:
    """Open JupyterLab on a start notebook."""
    command.add_argument("folder", nargs="?", default=".", metavar="FOLDER", help="default: here")
    command.epilog = "Any options after it go to JupyterLab."


def _report(command: ArgumentParser) -> None:
    """Run the study notebooks, and write them as HTML."""
    add = command.add_argument
    add("names", nargs="+", metavar="NAME", help="a notebook's name, or 'all'")
    add("--out", required=True, metavar="DIR", help="the folder for the reports")
    add("--quick", action="store_true", help="few and short runs")
    add(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a notebook's parameter to a JSON value or to text; may be repeated",
    )


def _reading(command: ArgumentParser) -> None:
    add = command.add_argument_group("the data, where the files leave it open").add_argument
    add("--time", metavar="NAME", help="the column of time stamps or seconds")
    add("--resample", type=_period, metavar="PERIOD", help="seconds, or text such as 5min")
    add("--sheet", metavar="NAME", help="a sheet, or a MATLAB variable")
    add("--header", type=int, metavar="ROW", help="the row of names, from 1; 0 if there is none")
    add("--separator", metavar="CHARACTER")
    add("--decimal", metavar="MARK", help="a point or a comma")
    add("--dayfirst", action=BooleanOptionalAction, help="whether 03/04 is in April")
    add("--missing", type=float, action="append", default=[], metavar="CODE", help="such as -9999")
    add("--encoding", metavar="NAME")
    add("--no-widen", dest="widen", action="store_false", help="do not give each tag a column")
    add("--trust", type=names, default=False, metavar="A,B", help="take no value of these for bad")
    add("--trust-all", dest="trust", action="store_true", help="take no value at all for bad")


_COMMANDS = {
    "lab": _lab,
    "fit": _fit,
    "refit": _refit,
    "simulate": _simulate,
    "export": _export,
    "report": _report,
}


def names(text: str) -> list[str]:
    """Names between commas; one that holds a comma goes in double quotes."""
    return [
        name for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row if name
    ]


def _goal(text: str) -> tuple[str, float, int]:
    found = re.fullmatch(r"(.+?) *(?:<=|≤|=) *([^:=]+)(?::([0-9]+))?", text)
    try:
        if found:
            return found[1], float(found[2]), int(found[3] or 1)
    except ValueError:
        pass
    raise ArgumentTypeError(f"write a goal as size=30, or size=30:2 for priority 2, not {text!r}")


def _share(text: str) -> float:
    if not re.fullmatch(r"0?\.[0-9]*[1-9][0-9]*", text):
        raise ArgumentTypeError(f"give a share between 0 and 1, such as 0.2, not {text!r}")
    return float(text)


def _period(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
