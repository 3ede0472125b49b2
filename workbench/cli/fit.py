"""`workbench fit`: from files to the front and a recommended equation."""

import shutil
import textwrap
from argparse import Namespace

import pandas as pd

from workbench import Goal, Model, Search
from workbench.cli.files import check_outputs
from workbench.cli.scoring import Parts, datasets, describe, errors, show


def run(options: Namespace) -> None:
    """Search, save, and print the results. After Ctrl-C, do so with what there is."""
    check_outputs([options.save, options.save_search], [*options.files, *(options.test or ())])
    parts = datasets(options, options.inputs, [options.output], not options.static)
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
    linear = errors(search.linear, parts, options.warmup)  # unfit test data fails before the wait
    describe(parts, search.linear, options)

    search.run(options.generations, seconds=options.seconds)
    if len(search.archive) or not search.interrupted:
        try:  # the equation is shown though the disk fails, and saved though its reader has left
            _conclude(search, parts, linear, options)
        finally:
            _save(search, options)
    if search.interrupted:
        raise KeyboardInterrupt


def _conclude(search: Search, parts: Parts, linear: pd.DataFrame, options: Namespace) -> None:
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
    both = pd.concat([errors(model, parts, options.warmup), linear])
    show(heading, both.set_axis(["recommended", "linear"]).to_string())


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
