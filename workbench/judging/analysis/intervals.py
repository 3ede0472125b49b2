"""95% intervals from a mixture of opinions, each of which holds one structure to be true."""

import math
from typing import NamedTuple, Self

import numpy as np

from workbench.arrays import Flags, Floats
from workbench.judging.analysis.figures import FIGURES
from workbench.judging.analysis.uncertainty import Fit

_TAIL = 0.025
_NEAREST, _FURTHEST, _APART = 1e-3, 1e4, 0.01  # in standard errors, and as a share


class Opinion(NamedTuple):
    """Estimates of the `FIGURES`, on so many degrees of `freedom`. Any that are `loose` are free.

    Their `covariance` has a last row and column for the logarithm of the plant's time to settle.
    """

    figures: Floats
    covariance: Floats
    loose: Flags
    freedom: int
    weight: float = 1.0

    @classmethod
    def of(cls, figures: Floats, own: Floats, fit: Fit, more: Floats | None = None) -> Self:
        """The opinion of `fit`, from the figures' gradients by the model's `own` numbers.

        If there are `more` columns of them, for numbers that were added, it takes the fit's step.
        """
        settling = np.zeros(len(fit.step))
        settling[: own.shape[1]] = own[1:].sum(axis=0) / (1 + figures[1:].sum())
        gradients = np.vstack([own if more is None else np.hstack([own, more]), settling])
        known = np.nan_to_num(gradients, posinf=0.0, neginf=0.0)
        loose = fit.is_loose(known) | ~np.isfinite(gradients).all(axis=1)
        shift = 0.0 if more is None else known[:-1] @ fit.step
        loose = loose[:-1] & np.isfinite(figures)
        return cls(figures + shift, known @ fit.covariance @ known.T, loose, fit.freedom)

    def below(self, figure: int, values: Floats) -> Floats:
        """The chance that a figure lies below each of `values`.

        A gain or a time constant is a ratio, whose divisor is the rate of settling. As in Fieller's
        test, its error grows with its size, and sets no bound if that rate may be zero.
        """
        from scipy.special import stdtr  # slow to import

        if self.loose[figure]:
            return np.full(len(values), 0.5)
        gaps, variance = values - self.figures[figure], max(self.covariance[figure, figure], 1e-200)
        growth = self.covariance[figure, -1] / variance
        if FIGURES[figure] == "delay" or not 0 < growth * self.figures[figure] < math.inf:
            return np.asarray(stdtr(self.freedom, gaps / math.sqrt(variance)))
        spreads = math.sqrt(variance) * (1 + growth * gaps).clip(0.5)
        return np.asarray(stdtr(self.freedom, gaps / spreads))


def interval(opinions: list[Opinion], figure: int, value: float) -> tuple[float, float]:
    """The central 95% of the mixture on one figure, widened to hold the model's `value`."""
    opinions = [each for each in opinions if not math.isnan(each.figures[figure])]
    if not (opinions and math.isfinite(value)):
        return (math.nan, math.nan) if math.isnan(value) else (-math.inf, math.inf)
    weights = np.array([each.weight for each in opinions])
    weights /= weights.sum()
    spreads = [
        abs(each.covariance[figure, figure]) ** 0.5 + abs(each.figures[figure] - value)
        for each in opinions
    ]
    # Where a structure fixes the figure, most spreads are round-off, and the others lie far beyond.
    size = abs(value) + bool(figure)
    scale = max(np.median(np.nan_to_num(spreads, posinf=0.0)), 1e-9 * size, 1e-100)
    near, far = math.log(_NEAREST * scale), math.log(max(_FURTHEST * scale, size))
    reaches = np.exp(np.arange(near, far, _APART))

    def end(side: int) -> float:
        values = value + side * reaches
        below = weights @ np.array([each.below(figure, values) for each in opinions])
        beyond = values[side * (below - 0.5) >= 0.5 - _TAIL]
        return float(beyond[0]) if len(beyond) else side * math.inf

    return end(-1), end(1)
