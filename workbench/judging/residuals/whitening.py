"""Take the colour out of a signal with a fitted autoregression."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from workbench.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array, dia_array

_TINY = np.finfo(float).tiny
_HIGHEST_ORDER = 20
_SAMPLES_A_COEFFICIENT = 10
_LEAST_VARIANCE = 1e-10  # of a signal's own; a smooth signal would be whitened down to round-off


@dataclass(frozen=True, eq=False)
class Whitener:
    """An autoregressive filter as a banded matrix: `matrix @ signal` is white."""

    order: int
    matrix: "dia_array[np.float64] | csr_array[np.float64]"

    def aic(self, signal: Floats) -> float:
        """Akaike's criterion of this filter as a Gaussian model of `signal`."""
        variance = np.mean(np.asarray(self.matrix @ signal) ** 2) + _TINY
        gain = np.log(self.matrix.diagonal()).sum()
        return float(len(signal) * np.log(variance) - 2 * gain + 2 * self.order)


def fit_whitener(signal: Floats, experiment: Ints, rows: Ints) -> Whitener:
    """Fit a whitener to a signal of mean zero that is known on some rows, in rising order.

    `experiment` numbers every row's experiment. An autoregression assumes even waits between
    samples, so where they are uneven a first stage removes what decays with the wait.
    """
    from scipy.sparse import diags_array

    experiment = experiment[rows]
    waits = np.where(np.diff(experiment) == 0, np.diff(rows), np.inf)
    if len(np.unique(waits[np.isfinite(waits)])) <= 1:
        return _autoregression(signal, experiment)

    def misfit(memory: float) -> float:
        kept = np.exp(-waits / memory)
        surprises = (signal[1:] - kept * signal[:-1]) ** 2 / (1 - kept**2)
        return float(len(waits) * np.log(surprises.mean() + _TINY) + np.log(1 - kept**2).sum())

    kept = np.exp(-waits / min(waits.min() * np.geomspace(0.05, 500, 30), key=misfit))
    gain = 1 / np.sqrt(1 - kept**2)
    decay = diags_array([np.append(1.0, gain), -kept * gain], offsets=[0, -1])
    rest = _autoregression(decay @ signal, experiment)
    return Whitener(rest.order + 1, (rest.matrix @ decay).tocsr())


def _autoregression(signal: Floats, experiment: Ints) -> Whitener:
    """Burg's autoregression, with its order chosen by AIC.

    The first samples of an experiment are predicted from the shorter past that they have, and
    scaled to the same variance as the rest.
    """
    from scipy.sparse import dia_array

    history = np.arange(len(signal)) - np.searchsorted(experiment, experiment)
    reflections = _reflections(signal, history)
    order = len(reflections)
    filters = np.zeros((order + 1, order + 1))
    filters[0, 0] = 1.0
    for m, reflection in enumerate(reflections, start=1):
        shorter = filters[m - 1, : m + 1]
        filters[m, : m + 1] = (shorter - reflection * shorter[::-1]) / np.sqrt(1 - reflection**2)
    taps = filters[np.minimum(history, order)]
    diagonals = np.array([np.roll(taps[:, lag], -lag) for lag in range(order + 1)])
    shape = (len(signal), len(signal))
    return Whitener(order, dia_array((diagonals, -np.arange(order + 1)), shape=shape))


def _reflections(signal: Floats, history: Ints) -> list[float]:
    """The partial autocorrelations, up to the order that AIC prefers."""
    forward = backward = signal
    reflections: list[float] = []
    criteria, variance = [0.0], 1.0
    for order in range(1, _HIGHEST_ORDER + 1):
        usable = history[order:] >= order
        forward, backward = forward[1:] * usable, backward[:-1] * usable
        energy, count = forward @ forward + backward @ backward, np.count_nonzero(usable)
        if count < _SAMPLES_A_COEFFICIENT * order or energy == 0 or variance < _LEAST_VARIANCE:
            break
        limit = 1 - _LEAST_VARIANCE
        reflection = float(np.clip(2 * (forward @ backward) / energy, -limit, limit))
        forward, backward = forward - reflection * backward, backward - reflection * forward
        reflections.append(reflection)
        variance *= 1 - reflection**2
        criteria.append(criteria[-1] + count * np.log(1 - reflection**2) + 2)
    return reflections[: np.argmin(criteria)]
