"""`workbench fit`: from files to the front and a recommended equation."""

import shutil
from argparse import Namespace
from collections.abc import Sequence
from functools import partial

import pandas as pd

from workbench import Dataset, Goal, Model, Search, method
from workbench.cli.arguments import names
from workbench.cli.files import check_outputs, read_text
from workbench.cli.scoring import (
    Columns,
    Parts,
    datasets,
    describe,
    errors,
    measured,
    show,
    with_units,
)
from workbench.data.columns import names_of, spelling
from workbench.model.notation import Reader
from workbench.search.population import beside, brief


def run(options: Namespace) -> None:
    """Search, save, and print the results. After Ctrl-C, do so with what there is."""
    read = [*options.files, *(options.test or ()), *filter(None, [options.template])]
    check_outputs([options.save, options.save_search], read)
    template = options.template and read_text(options.template)
    parts = _datasets(options, template)
    own = {"functions": options.function, "forbidden": options.forbid}
    search = Search(
        parts["training"],
        options.objectives,
        goals=[Goal(*goal) for goal in options.goal],
        template=template,
        loss=options.loss,
        method=method(options.method, **{name: texts for name, texts in own.items() if texts}),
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


def _datasets(options: Namespace, template: str | None) -> Parts:
    """A template names the columns, and says whether it is of steady states."""
    inputs, dynamic = options.inputs, not options.static
    outputs: Columns = partial(_outputs, options.output)
    if template is not None:
        written = Reader(template).system
        outputs = outputs if options.output else partial(measured, written.outputs)
        dynamic = dynamic and written.dynamic
        inputs = partial(_inputs, written.inputs) if inputs is None else inputs
    return datasets(options, inputs, outputs, dynamic)


def _inputs(read: Sequence[str], table: pd.DataFrame) -> Sequence[str] | None:
    """If a template reads what is no column, its own check is to choose among the usual inputs."""
    columns = names_of(table)
    return read if all(spelling(name, columns) in columns for name in read) else None


def _outputs(given: list[str], table: pd.DataFrame) -> list[str]:
    """Commas part the outputs, unless the whole is the name of a column."""
    columns = names_of(table)
    return [
        name
        for text in given
        for name in ([text] if spelling(text, columns) in columns else names(text))
    ]


def _conclude(search: Search, parts: Parts, linear: pd.DataFrame, options: Namespace) -> None:
    recommendation, data, state = search.recommend(), search.data, search.state
    model = recommendation.model
    print(
        f"\nFront after {state.generation:,} generations ({state.evaluations:,} candidates, "
        f"{state.seconds:.1f} s, seed {search.seed}); > marks the recommendation:"
    )
    print(_front(search, model))
    show("Recommended", "\n".join([repr(model), "", *recommendation.reasons]))

    heading = "Free-run RMSE" if data.dynamic else "RMSE"
    if not data.outputs[1:] and (unit := data.units.get(data.output)):
        heading += f" ({unit})"
    if data.dynamic:
        warmup = search.problem.warmup if options.warmup is None else options.warmup
        heading += f", after a warm-up of {warmup}"
    own = errors(model, parts, options.warmup)
    _compare(heading, data, {"recommended": own, "linear": linear})
    if data.dynamic and (own == "diverges").any(axis=None):  # as for an unstable plant
        models = {"recommended": model, "linear": search.linear}
        ahead = {kind: errors(each, parts, options.warmup, 1) for kind, each in models.items()}
        _compare(heading.replace("Free-run", "1-step-ahead"), data, ahead)


def _compare(heading: str, data: Dataset, tables: dict[str, pd.DataFrame]) -> None:
    rows = with_units(data, data.outputs)
    both = pd.concat({kind: t.loc[[*data.outputs]].set_axis(rows) for kind, t in tables.items()})
    show(heading, (both if rows[1:] else both.droplevel(1)).to_string())


def _save(search: Search, options: Namespace) -> None:
    if options.save:
        search.best().save(options.save)
    if place := options.save_search and search.checkpoint:
        search.save(place)
    for what, path in {"model": options.save, "search": place}.items():
        if path:
            print(f"Saved the {what} to {path}")


def _front(search: Search, chosen: Model) -> str:
    """A row for each model of the front, and for the recommended one, which may lie off it."""
    row = search.archive.index(chosen)
    shown = search.front.joined(search.archive[row : row + 1])
    scores = pd.DataFrame(shown.scores, columns=shown.aims.names).sort_values(shown.aims.names)
    header, *lines = scores.to_string(index=False, float_format="{:.4g}".format).splitlines()
    room = max(shutil.get_terminal_size((120, 0)).columns - len(header) - 4, 30)
    sums = all(model.is_sum for model in shown)
    table = [f"  {header}  equation{'s' * (not sums)} for {', '.join(search.data.outputs)}"]
    for line, model in zip(lines, (shown[row] for row in scores.index), strict=True):
        equations = [model.right_side(digits=4)] if sums else brief(model, 4)
        table.append(beside(f"{'>' if model == chosen else ' '} {line}", equations, room))
    return "\n".join(table)
