"""The command `workbench`. Each subcommand loads what it needs only when it runs."""

import io
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from workbench.cli.arguments import parse

BAD_INPUT, INTERRUPTED = 2, 130

# The library's messages name the argument that settles a problem, which is an option here.
_ARGUMENT = re.compile(
    r"\b(sheet|header|separator|decimal|missing|encoding|time|resample|inputs|output|trust|exclude|weights)="
    r"|\b(max_lag)\b=?"
)
_FLAGS = {
    "read_table's ": "",
    "dayfirst=True": "--dayfirst",
    "dayfirst=False": "--no-dayfirst",
    "dynamic=False": "--static",
}


def main(words: Sequence[str] | None = None) -> int:
    """Run the command in `words`, by default the process's own, and give its exit code."""
    options = parse(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command = import_module(f"workbench.cli.{options.command}")
        with warnings.catch_warnings():
            # The commands print these among the notes.
            warnings.simplefilter("ignore", import_module("workbench.data").DataWarning)
            command.run(options)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        pass
    except (ValueError, OSError) as error:
        message = " ".join(in_options(str(error)).split())
        print(f"workbench {options.command}: error: {message}", file=sys.stderr)
        return BAD_INPUT
    return 0


def in_options(message: str) -> str:
    """`message` with the library's keyword arguments spelt as options."""
    for argument, flag in _FLAGS.items():
        message = message.replace(argument, flag)

    def option(found: re.Match[str]) -> str:
        valued = re.match(r"[\w'\"-]", found.string[found.end() :]) and found[0].endswith("=")
        return "--" + (found[1] or found[2]).replace("_", "-") + "=" * bool(valued)

    return _ARGUMENT.sub(option, message)
