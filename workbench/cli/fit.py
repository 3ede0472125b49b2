"""`workbench fit`: from files to the front and a recommended equation."""

import shutil
import textwrap
from argparse import Namespace
from typing import Any

import pandas as pd

from workbench import Dataset, DivergenceError, Goal, Model, Search
from workbench.cli import in_options
from workbench.cli.files import check_outputs, read_tables


def run(options: Namespace) -> None:
    """Search, save, and print the results. After Ctrl-C, do so with what there is."""
    check_outputs([options.save, options.save_search], [*options.files, *(options.test or ())])
    parts = _datasets(options)
    search = Search(
        parts["training"],
        options.objectives,
        goals=[Goal(*goal) for goal in options.goal],
        method=options.method,
        max_lag=options.max_lag,
        feedthrough=not options.no_feedthrough,
        seed=options.seed,
        workers=options.workers,
        checkpoint=options.save_search or True,
    )
    linear = _errors(search.linear, parts, options.warmup)  # unfit test data fails before the wait
    told: list[str] = []
    for name, data in parts.items():
        own = [note for note in data.notes if note not in (*told, data.doubt)]
        ranges = search.linear.align(data).notes[len(data.aligned.notes) :]
        notes = [in_options(note) for note in (*own, *ranges)]
        print(f"{name.capitalize()}: {data!r}", *notes, sep="\n  ", flush=True)
        told = data.notes if options.holdout else []  # both parts have the notes on their files

    search.run(options.generations, seconds=options.seconds)
    if len(search.archive) or not search.interrupted:
        try:  # the equation is shown though the disk fails, and saved though its reader has left
            _conclude(search, parts, linear, options)
        finally:
            _save(search, options)
    if search.interrupted:
        raise KeyboardInterrupt


def _datasets(options: Namespace) -> dict[str, Dataset]:
    def dataset(paths: list[str], inputs: list[str] | None, **ranges: Any) -> Dataset:
        tables = read_tables(paths, options)
        return Dataset(
            tables if tables[1:] else tables[0],
            inputs,
            options.output,
            dynamic=not options.static,
            time=options.time,
            resample=options.resample,
            trust=options.trust,
            **ranges,
        )

    data = dataset(options.files, options.inputs, keep=options.keep, exclude=options.exclude)
    if options.holdout:
        return dict(zip(("training", "test"), data.split(1 - options.holdout), strict=True))
    if not options.test:
        return {"training": data}
    try:
        test = dataset(options.test, list(data.inputs))
    except ValueError as error:
        raise ValueError(f"In the test data: {error}") from None
    return {"training": data, "test": test}


def _errors(model: Model, parts: dict[str, Dataset], warmup: int | None) -> dict[str, str]:
    errors = {}
    for name, data in parts.items():
        try:
            errors[name] = f"{model.rmse(data, warmup):.4g}"
        except DivergenceError:
            errors[name] = "diverges"
        except ValueError as error:
            raise ValueError(f"In the {name} data: {error}") from None
    return errors


def _conclude(
    search: Search, parts: dict[str, Dataset], linear: dict[str, str], options: Namespace
) -> None:
    recommendation, data, state = search.recommend(), search.data, search.state
    model = recommendation.model
    print(
        f"\nFront after {state.generation:,} generations ({state.evaluations:,} candidates, "
        f"{state.seconds:.1f} s, seed {search.seed}); > marks the recommendation:"
    )
    print(_front(search, model))
    print(f"\nRecommended:\n  {model!r}\n", *recommendation.reasons, sep="\n  ")

    heading = "Free-run RMSE" if data.dynamic else "RMSE"
    if unit := data.units.get(data.output):
        heading += f" ({unit})"
    if data.dynamic:
        warmup = search.problem.warmup if options.warmup is None else options.warmup
        heading += f", after a warm-up of {warmup}"
    errors = {"recommended": _errors(model, parts, options.warmup), "linear": linear}
    print(f"\n{heading}:\n{textwrap.indent(pd.DataFrame(errors).T.to_string(), '  ')}")


def _save(search: Search, options: Namespace) -> None:
    if options.save:
        search.best().save(options.save)
    if place := options.save_search and search.checkpoint:
        search.save(place)
    for what, path in {"model": options.save, "search": place}.items():
        if path:
            print(f"Saved the {what} to {path}")


def _front(search: Search, chosen: Model) -> str:
    """A line for each model of the front, and for the recommended one, which may lie off it."""
    row = search.archive.index(chosen)
    shown = search.front.joined(search.archive[row : row + 1])
    scores = shown.to_frame().drop(columns="equation").sort_values(shown.aims.names)
    header, *lines = scores.to_string(index=False, float_format="{:.4g}".format).splitlines()
    room = max(shutil.get_terminal_size((120, 0)).columns - len(header) - 4, 30)
    table = [f"  {header}  equation for {chosen.output}"]
    for line, model in zip(lines, (shown[row] for row in scores.index), strict=True):
        equation = textwrap.shorten(model.right_side(digits=4), room, placeholder=" ...")
        table.append(f"{'>' if model == chosen else ' '} {line}  {equation}")
    return "\n".join(table)
