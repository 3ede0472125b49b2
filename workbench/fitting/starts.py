"""Fits a free run from many starts, since typed numbers may be far from any good ones."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from workbench.fitting.estimation import THOROUGH, Estimate, Estimation
from workbench.fitting.lags import interpolated
from workbench.fitting.tuning import with_one_step_weights
from workbench.model.kernels.program import parameters, with_values
from workbench.model.model import Model
from workbench.model.system import Disturbance

_HOPS, _SHORT = 30, THOROUGH._replace(iterations=40, tolerance=1e-6)
_RUNNERS = 8  # starts in a race, when they are far apart
_REACHES = (1.0, 0.3, 3.0)  # the second is about the best so far
_EXACT, _POOR = 1e-7, 0.05  # errors, as shares of the outputs' ranges


def scattered(plant: Model, reach: float, rng: np.random.Generator) -> dict[str, float]:
    """Each of the plant's numbers, scaled at random by about exp(`reach`) within its bounds."""
    bounds, values = {each.number.name: each[1:] for each in plant.named}, {}
    for value, _, name in dict.fromkeys(plant.numbered().numbers):
        low, high = bounds.get(name, (-math.inf, math.inf))
        value *= math.exp(reach * rng.normal())
        if high - low < math.inf and not (value and low <= value <= high):
            value = rng.uniform(low, high)
        values[name] = float(np.clip(value, low, high))
    return values


def _first_starts(
    estimation: Estimation, plant: Model, white: Sequence[Disturbance]
) -> Iterator[Model]:
    """The plant as written, and then other numbers that may lead further."""
    records = estimation.records
    yield plant
    if plant.is_plain:
        program = plant.lowerings.usual().program
        filled = np.array([interpolated(row, np.array([0, len(row)])) for row in records.signals])
        records = records._replace(signals=filled, initial=np.nan_to_num(records.initial))
        program = with_one_step_weights(program, parameters(program), records)
        yield plant.with_terms(with_values(plant.terms, program.values))
    else:
        yield estimation.fit(plant, white, signed=True).system
    if plant.dynamic:
        yield estimation.in_pieces().fit(plant, white, _SHORT).system


def from_many_starts(
    estimation: Estimation, plant: Model, white: Sequence[Disturbance]
) -> Estimate:
    """The best fit under `white` noise as large as the outputs' ranges.

    Further starts are scattered about the written numbers, near and far, and about the best so
    far, until several have ended in the same place. They first move by factors, as suits numbers
    that are decades off. A poor fit needs more of them to agree.
    """
    rng, count = np.random.default_rng(0), estimation.records.measured.size
    fits = [estimation.fit(start, white) for start in _first_starts(estimation, plant, white)]
    for hop in range(_HOPS):
        best = min(fits, key=lambda each: each.loss)
        alike = sum(each.loss < 1.001 * best.loss + count * _EXACT**2 for each in fits)
        unsure = plant.has_corners or best.loss > count * _POOR**2
        agreeing = 1 if plant.is_plain else 8 if unsure else 3
        if alike > max(len(fits) / 2, agreeing) or best.loss < count * _EXACT**2:
            break
        reach = _REACHES[hop % len(_REACHES)]
        centre, signed = best.system if reach < 1 else plant, not plant.is_plain
        starts = [scattered(centre, reach, rng) for _ in range(_RUNNERS if reach > 1 else 1)]
        near = estimation.fit(
            estimation.race(centre, white, starts, (), signed), white, _SHORT, signed=signed
        )
        fits.append(estimation.fit(near.system, white, _SHORT, like=near))
    return min(fits, key=lambda each: each.loss)
