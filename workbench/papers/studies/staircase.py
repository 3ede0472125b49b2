"""The Narendra systems under small steps, to show how much their errors depend on the input."""

import numpy as np

from workbench.data import Dataset
from workbench.papers.cases.catalogue import PARTS
from workbench.papers.cases.systems import narendra_response
from workbench.papers.studies.scoring import Split

_LAGS = {"narendra": 1, "narendra_delay": 11}
_LEVELS, _HOLD, _TOP = 40, 5, 5.0


def staircase(name: str, seed: int = 0) -> Split:
    """The case `name` with an input that climbs and descends [0, 5] in steps of at most 1."""
    if name not in _LAGS:
        raise ValueError(f"There is a staircase for {' and '.join(_LAGS)}, not for {name!r}.")

    def record(rng: np.random.Generator) -> Dataset:
        climbed = rng.uniform(0, 2 * _TOP) + rng.uniform(0, 1, _LEVELS).cumsum()
        levels = np.abs(climbed % (2 * _TOP) - _TOP)
        return Dataset(narendra_response(np.repeat(levels, _HOLD), _LAGS[name]), ["u"], "y")

    return Split(name, *map(record, np.random.default_rng(seed).spawn(len(PARTS))))
