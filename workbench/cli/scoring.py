"""The training and test data of `fit` and `refit`, and a model's errors on them."""

import textwrap
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from workbench import Dataset, DivergenceError, Model
from workbench.cli import in_options
from workbench.cli.files import read_tables
from workbench.data.columns import names_of, spelling

Parts = dict[str, Dataset]
Columns = Callable[[pd.DataFrame], Sequence[str] | None]


def datasets(
    options: Namespace, inputs: Sequence[str] | Columns | None, outputs: Columns, dynamic: bool
) -> Parts:
    """The training data and any test data, each with the `outputs` for its first table."""

    def dataset(paths: list[str], inputs: Sequence[str] | Columns | None, **rows: Any) -> Dataset:
        tables = read_tables(paths, options)
        return Dataset(
            tables if tables[1:] else tables[0],
            inputs(tables[0]) if callable(inputs) else inputs,
            outputs(tables[0]),
            dynamic=dynamic,
            time=options.time,
            resample=options.resample,
            trust=options.trust,
            **rows,
        )

    rows = {name: getattr(options, name) for name in ("keep", "exclude", "weights")}
    data = dataset(options.files, inputs, **rows)
    if options.holdout:
        return dict(zip(("training", "test"), data.split(1 - options.holdout), strict=True))
    if not options.test:
        return {"training": data}
    try:
        test = dataset(options.test, data.inputs)
    except ValueError as error:
        raise ValueError(f"In the test data: {error}") from None
    return {"training": data, "test": test}


def measured(outputs: Sequence[str], table: pd.DataFrame) -> Sequence[str]:
    """Those of a written system's `outputs` that the table has, or all if it has none."""
    columns = names_of(table)
    return [name for name in outputs if spelling(name, columns) in columns] or outputs


def describe(parts: Parts, model: Model, options: Namespace) -> None:
    """Print each part with what was handled in it, and where it leaves the ranges of `model`."""
    told: list[str] = []
    for name, data in parts.items():
        own = [note for note in data.notes if note not in (*told, data.doubt)]
        ranges = model.align(data).notes[len(data.aligned.notes) :]
        notes = [in_options(note) for note in (*own, *ranges)]
        print(f"{name.capitalize()}: {data!r}", *notes, sep="\n  ", flush=True)
        told = data.notes if options.holdout else []  # both parts have the notes on their files


def errors(
    model: Model, parts: Parts, warmup: int | None, horizon: int | None = None
) -> pd.DataFrame:
    """The RMSE as text, with a row for each output and a column for each part."""
    found = {}
    for name, data in parts.items():
        try:
            scores = np.array(model.rmse(data, warmup, horizon), ndmin=1)
            found[name] = ["not measured" if np.isnan(s) else f"{s:.4g}" for s in scores]
        except DivergenceError:
            found[name] = ["diverges"] * len(model.outputs)
        except ValueError as error:
            raise ValueError(f"In the {name} data: {error}") from None
    return pd.DataFrame(found, model.outputs)


def with_units(data: Dataset, names: Sequence[str]) -> list[str]:
    """Each name with its unit, unless it ends in one."""
    units = data.units
    return [n + f" ({units.get(n)})" * (n in units and n[-1] not in ")]") for n in names]


def show(heading: str, text: str) -> None:
    """Print `text` indented under a heading."""
    print(f"\n{heading}:\n{textwrap.indent(text, '  ')}")
