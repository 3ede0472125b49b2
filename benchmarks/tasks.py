"""The tasks of each suite: data to search, and what is known of the right answer."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.plants import plants
from benchmarks.textbook import PLANTS
from benchmarks.textbook.plant import Plant
from benchmarks.textbook.records import Conditions, record
from benchmarks.textbook.simple import simple_plant
from workbench import cases
from workbench.arrays import Floats

SPLITS = (0.55, 0.7, 0.82, -0.6, -0.75)  # the share to search: the first rows, or else the last
WARMUP, DRIFT_PLANTS = 50, 20
SLIGHT = 0.1  # of an output's deviation: the gain of an input that moves it less is not scored
CONDITIONS: dict[str, dict[str, Any]] = {
    "noisy": {"noise": 0.15},
    "drift": {"drift": 0.02},
    "away": {"away": True},
    "feedback": {"feedback": True, "drift": 0.01},
    "oversampled": {"oversampling": 8},
    "short": {"rows": 250},
}
CROSSINGS = (
    *CONDITIONS,
    "short away",
    "noisy oversampled",
    "drift away",
    "noisy feedback",
    "noisy short",
)


class Task(NamedTuple):
    """Data to search, and a table to score on. Errors are quoted as multiples of `unit`."""

    name: str
    data: wb.Dataset
    unseen: pd.DataFrame | wb.Dataset
    warmup: int
    unit: float | Floats = 1.0  # for a simulated plant, the noise of each output
    irrelevant: tuple[str, ...] = ()
    numbers: int | None = None  # the plant's own count
    gains: dict[tuple[str, str], float] | None = None  # by output and input, at the mean inputs


def folder_tasks(folder: Path, split: bool) -> Iterator[Task]:
    """Each data set's test file, or else splits in time of its training file."""
    for name, spec in json.loads((folder / "manifest.json").read_text()).items():
        table, warmup = wb.read_table(folder / name / "train.csv"), spec["warmup"]
        roles = {"inputs": spec["inputs"], "output": spec["output"]}
        roles["dynamic"], rows = spec["kind"] == "dynamic", len(table)
        if not split:
            test = wb.read_table(folder / name / "test.csv")
            yield Task(name, wb.Dataset(table, **roles), test, warmup)
        for share in SPLITS * split:
            cut = round(share * rows) % rows
            seen, unseen = table[:cut], table[cut - warmup :]
            if share < 0:
                seen, unseen = table[cut:], table[: cut + warmup]
            yield Task(f"{name} {share:+}", wb.Dataset(seen, **roles), unseen, warmup)


def plant_tasks(seed: int) -> Iterator[Task]:
    """Simulated plants, scored against their noise-free output in units of the noise."""
    for plant in plants(seed):
        data = wb.Dataset(plant.train, output="y")
        yield Task(plant.name, data, plant.test, 30, plant.noise, plant.irrelevant)


def case_tasks(seed: int) -> Iterator[Task]:
    """The three systems that Hinchliffe (2001) gives, scored on a third set, scaled to [0, 1]."""
    for name in ("static", "narendra", "narendra_delay"):
        case = cases.load(name, seed)
        yield Task(name, case.data, case.test, 30, float(np.ptp(case.data.signals[-1])))


def textbook_task(plant: Plant, conditions: Conditions, seed: int = 0, label: str = "") -> Task:
    """A record under these conditions, and a fresh one in open loop without noise or drift.

    The warm-up is longer by the dead time, since no model knows the inputs before a record.
    """
    rng = np.random.default_rng([seed, zlib.crc32(plant.name.encode())])
    table, noise = record(plant, conditions, rng)
    clean = Conditions(noise=0.0, away=conditions.away, oversampling=conditions.oversampling)
    inputs, outputs = table[[*plant.inputs]], table[[*plant.outputs]]
    matrix = plant.gains(inputs.mean().to_numpy())
    shares = np.abs(matrix) * inputs.std().to_numpy() / (noise / conditions.noise)[:, None]
    gains = {
        (outputs.columns[i], inputs.columns[j]): float(matrix[i, j])
        for i, j in np.argwhere(shares > SLIGHT).tolist()
    }
    return Task(
        f"{plant.name} {label}".strip(),
        wb.Dataset(table, inputs.columns, outputs.columns, time="time"),
        record(plant, clean, rng)[0],
        (WARMUP + int(plant.delay / plant.period)) * conditions.oversampling,
        noise,
        numbers=plant.numbers,
        gains=gains,
    )


def named(name: str, only: Sequence[str]) -> bool:
    """Whether any of `only` is a part of the name."""
    return any(part in name for part in only)


def state_tasks(seed: int, only: Sequence[str] = ("",)) -> Iterator[Task]:
    """Each textbook plant, on 1,000 rows with 3% of white noise."""
    for name, plant in PLANTS.items():
        if named(name, only):
            yield textbook_task(plant, Conditions(), seed)


def crossed_tasks(seed: int, only: Sequence[str] = ("",)) -> Iterator[Task]:
    """Each textbook plant under one or two `CONDITIONS`, which rotate with the seed."""
    for place, (name, plant) in enumerate(PLANTS.items()):
        label = CROSSINGS[(place + 4 * seed) % len(CROSSINGS)]
        if not (plant.has_gain and plant.monotonic):  # there is no one gain to tune a loop for
            label = label.replace("feedback", "drift")
        settings = {key: value for word in label.split() for key, value in CONDITIONS[word].items()}
        conditions = Conditions(**settings)
        rows = max(conditions.rows, round(4 * plant.delay / plant.period))
        if named(f"{name} {label}", only):
            yield textbook_task(plant, replace(conditions, rows=rows), seed, label)


def drift_tasks(seed: int, only: Sequence[str] = ("",)) -> Iterator[Task]:
    """Random plants of first and second order under a strong random walk, half in closed loop."""
    for place in range(DRIFT_PLANTS):
        order, closed = 1 + place // 2 % 2, bool(place % 2)
        plant = simple_plant(
            f"order{order} {place:02}", order, np.random.default_rng([seed, place])
        )
        conditions = Conditions(2000, 0.04, 0.045, feedback=closed, authority=10.0)
        if named(f"{plant.name} {(label := 'closed' if closed else 'open')}", only):
            yield textbook_task(plant, conditions, seed, label)


SIMULATED: dict[str, Callable[[int, Sequence[str]], Iterator[Task]]] = {
    "states": state_tasks,
    "crossed": crossed_tasks,
    "drift": drift_tasks,
}
