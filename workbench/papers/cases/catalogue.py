"""The case studies by name, with the sizes that the papers used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from workbench.checks import whole_number
from workbench.data import Dataset
from workbench.papers.cases import column, extruder, level, systems, wiener

PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class Case:
    """One case study: three independent experiments on the same simulated process.

    `test` is for claims only, and `data` holds `train` and `validation` as two segments.
    `population` and `generations` are the published size of a run; the NARX paper gives no
    generations, so its two cases have 100 by our choice. `stand_in` says that the original data
    is not public, so that errors cannot be compared with the published ones.
    """

    name: str
    title: str
    stand_in: bool
    inputs: tuple[str, ...]
    output: str
    dynamic: bool
    units: Mapping[str, str]
    population: int
    generations: int
    train: Dataset = field(repr=False)
    validation: Dataset = field(repr=False)
    test: Dataset = field(repr=False)
    data: Dataset = field(repr=False)


@dataclass(frozen=True)
class _Recipe:
    subject: str
    records: Callable[[int, np.random.Generator], pd.DataFrame]  # the output comes last
    rows: tuple[int, int]  # training, and validation or test
    run: tuple[int, int]  # population and generations
    dynamic: bool = True
    stand_in: bool = False
    units: Mapping[str, str] = field(default_factory=dict)
    published_training: Callable[[int], pd.DataFrame] | None = None

    @property
    def title(self) -> str:
        return f"{self.subject} (simulated stand-in)" if self.stand_in else self.subject


_EXTRUDER_UNITS = {
    "screw_speed": "rpm",
    "feed_rate": "kg/s",
    "moisture": "kg/kg",
    "feed_temperature": "°C",
    "gelatinisation": "kg/kg",
}

_RECIPES = {
    "static": _Recipe(
        "Static test system", systems.static_records, rows=(100, 100), run=(25, 25), dynamic=False
    ),
    "narendra": _Recipe(
        "Narendra system",
        partial(systems.narendra_records, lag=1, holds=(3, 8)),
        rows=(200, 200),
        run=(25, 25),
    ),
    "narendra_delay": _Recipe(
        "Narendra system with a delay of ten samples",
        partial(systems.narendra_records, lag=11, holds=(10, 30)),
        rows=(200, 200),
        run=(50, 50),
    ),
    "wiener": _Recipe(
        "Simple Wiener process",
        wiener.records,
        rows=(130, 130),
        run=(100, 100),
        published_training=wiener.records,
    ),
    "column": _Recipe(
        "Distillation column",
        column.records,
        rows=(150, 50),
        run=(50, 50),
        dynamic=False,
        stand_in=True,
        units=dict.fromkeys(("x12", "x27", "x42", "xB"), "mol/mol"),
    ),
    "extruder": _Recipe(
        "Cooking extruder, steady state",
        extruder.steady_records,
        rows=(100, 100),
        run=(100, 100),
        dynamic=False,
        stand_in=True,
        units=_EXTRUDER_UNITS,
    ),
    "extruder_dynamic": _Recipe(
        "Cooking extruder, dynamic",
        extruder.dynamic_records,
        rows=(400, 195),
        run=(50, 50),
        stand_in=True,
        units=_EXTRUDER_UNITS,
    ),
    "level": _Recipe(
        "Liquid level in two tanks",
        level.records,
        rows=(500, 500),
        run=(100, 100),
        stand_in=True,
        units={"y": "dm"},
    ),
}

CASES = {name: recipe.title for name, recipe in _RECIPES.items()}
"""The name and the title of each case study."""


def load(name: str, seed: int = 0) -> Case:
    """Simulate the case study called `name`. The same `seed` gives the same data."""
    if name not in _RECIPES:
        raise ValueError(f"There is no case study {name!r}. Choose from {', '.join(CASES)}.")
    recipe = _RECIPES[name]
    training_rows, held_out_rows = recipe.rows
    first, *others = np.random.default_rng(whole_number("seed", seed, 0)).spawn(len(PARTS))
    if recipe.published_training:
        train = recipe.published_training(training_rows)
    else:
        train = recipe.records(training_rows, first)
    validation, test = (recipe.records(held_out_rows, rng) for rng in others)
    *inputs, output = train.columns
    units = dict(recipe.units)
    dataset = partial(Dataset, inputs=inputs, output=output, dynamic=recipe.dynamic, units=units)
    return Case(
        name,
        recipe.title,
        recipe.stand_in,
        tuple(inputs),
        output,
        recipe.dynamic,
        units,
        *recipe.run,
        train=dataset(train),
        validation=dataset(validation),
        test=dataset(test),
        data=dataset([train, validation]),
    )
