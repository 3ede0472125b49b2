"""Finds the disturbance that best explains some residuals, by their exact likelihood."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.model.expression.nodes import Number
from workbench.model.kernels import least_squares
from workbench.model.kernels.least_squares import NO_BOUNDS, NO_NUMBERS, NO_SITES, Effort
from workbench.model.kernels.program import Records
from workbench.model.lowering import lower
from workbench.model.simulation import spans
from workbench.model.step import innovations_form
from workbench.model.system import Disturbance, System

_ZERO = lower(System.of("residual", [Number(0.0, True)])).program()
_FAR = 3.0  # deviations from zero, past which a random walk is given a mean
_EDGE = 0.9995  # of a root: nearer to 1, a random walk explains as much


class Orders(NamedTuple):
    """How many `ar` and `ma` weights are fitted, and whether the disturbance also `drifts`."""

    ar: int = 0
    ma: int = 0
    drifts: bool = False

    def disturbance(self, roots: Sequence[float], deviation: float) -> Disturbance:
        """The disturbance of these partial autocorrelations and moving-average weights."""
        partial = [*map(float, roots[: self.ar]), *[1.0] * self.drifts]
        ar = partial
        if partial[1:]:
            first, second = partial
            ar = [1 + first, -first] if self.drifts else [first * (1 - second), second]
        return Disturbance(deviation, tuple(ar), tuple(map(float, roots[self.ar :])))


WHITE, WALK = Orders(), Orders(drifts=True)
CANDIDATES = (
    *(Orders(ar, ma) for ar, ma in ((0, 0), (1, 0), (1, 1), (2, 0), (2, 1))),
    *(Orders(ar, ma, True) for ar, ma in ((0, 0), (0, 1), (1, 0), (1, 1))),
)


class Explanation(NamedTuple):
    """A `disturbance` of some `orders`, the `roots` that give it, and its information criterion."""

    bic: float
    orders: Orders
    roots: tuple[float, ...]
    disturbance: Disturbance


def filter_row(disturbance: Disturbance, level: float = 0.0) -> Floats:
    """A disturbance of up to two states, as a row of `NoiseFilters.noise`.

    A random walk may begin about as far from zero as `level`.
    """
    poles, loads, covariance = innovations_form(disturbance)
    held = level * disturbance.drifts * poles[::-1].cumsum()[::-1]
    covariance += np.outer(held, held)
    row = np.zeros(7)
    row[: len(poles)], row[2 : 2 + len(loads)] = poles, loads
    row[4 : 3 + 2 * len(poles)] = covariance[np.triu_indices(len(poles))]
    return row


class Remainder:
    """One output's residuals, which are NaN where there is none, in `segments` as in `Records`."""

    def __init__(self, values: Floats, segments: Ints, least: float) -> None:
        row, self._least = np.ascontiguousarray(values[None]), least
        self._records = Records(row, row, segments, np.zeros((len(segments), 1)), False)
        rows = spans(segments[:, 1], segments[:, 2])
        self._scored = rows[~np.isnan(values[rows])]
        self._level = self._mean = 0.0
        if (known := values[self._scored])[2:].size:
            mean = float(known.mean())
            self._level = abs(mean) / float(np.diff(known).std() + least)  # in a walk's steps
            self._mean = mean if abs(mean) > _FAR * known.std() else 0.0

    def _whitened(self, disturbance: Disturbance) -> tuple[Floats, float]:
        """The innovations in units of their deviations, and the sum of their log variances."""
        records, effort = self._records, Effort(columns=True)
        noise = filter_row(disturbance, self._level)[None]
        _, _, (_, _, logarithms), _, columns = least_squares.fit(
            _ZERO, records, records.initial, noise, effort, NO_NUMBERS, NO_BOUNDS, NO_SITES
        )
        return columns[0, self._scored, 0], logarithms

    def explained(self, orders: Orders, roots: Sequence[float] = ()) -> Explanation:
        """The disturbance with these roots, and the deviation that is likeliest for it."""
        innovations, logarithms = self._whitened(orders.disturbance(roots, 1.0))
        count = max(len(innovations), 1)
        deviation = max(math.sqrt(np.sum(innovations**2) / count), self._least)
        bic = 2 * count * math.log(deviation) + logarithms + len(roots) * math.log(count)
        found = orders.disturbance(roots, deviation)
        if orders.drifts:
            found = found._replace(mean=self._mean)
        return Explanation(bic, orders, tuple(roots), found)

    def fitted(self, orders: Orders, roots: Sequence[float] | None = None) -> Explanation:
        """The likeliest disturbance of these orders, from some `roots` or from a guess."""
        from scipy.optimize import leastsq  # slow to import

        def misfit(free: Floats) -> Floats:
            """Scaled so that the lowest sum of squares is the highest likelihood."""
            innovations, logarithms = self._whitened(
                orders.disturbance((_EDGE * np.tanh(free)).tolist(), 1.0)
            )
            return innovations * math.exp(logarithms / (2 * len(innovations)))

        guess = [0.5 if orders.drifts else 0.9, 0.1][: orders.ar] + [-0.3] * orders.ma
        if not guess or len(self._scored) <= len(guess):
            return self.explained(orders, guess)
        first = np.arctanh(np.clip(guess if roots is None else roots, -0.999, 0.999))
        found = leastsq(misfit, first, full_output=True, ftol=1e-6, maxfev=80, factor=1.0)[0]
        return self.explained(orders, (_EDGE * np.tanh(found)).tolist())

    def best(self, candidates: Sequence[Orders]) -> Explanation:
        """The best of `candidates`. White noise needs no rival if it shows no correlation."""
        if WHITE in candidates:
            white, known = self.explained(WHITE), self._records.measured[0, self._scored]
            shared = [np.sum(known[lag:] * known[:-lag]) for lag in range(1, min(6, len(known)))]
            strongest = np.square([*shared, sum(shared) / math.sqrt(5)]).max()
            limit = math.log(len(known) + 1) * len(known) * white.disturbance.deviation**4
            if strongest <= limit or not candidates[1:]:
                return white
        return min(self.fitted(orders) for orders in candidates)


def follows(innovations: Floats, signals: Floats) -> bool:
    """Whether a cubic in some `signals` and their changes explains the innovations or their size.

    These are Lagrange multiplier tests, which chance passes about once in a thousand times each.
    """
    from scipy.special import chdtri  # slow to import

    if not (known := np.flatnonzero(~np.isnan(innovations))).size:
        return False
    moves = np.vstack([signals, np.diff(signals, prepend=signals[:, :1])])[:, known]
    moves = (moves - moves.mean(axis=1, keepdims=True)) / (
        moves.std(axis=1, keepdims=True) + 1e-300
    )
    features = np.vstack(
        [np.ones(len(known)), *(np.tanh(moves / 2) ** power for power in (1, 2, 3))]
    ).T
    for target in (innovations[known], np.abs(innovations[known])):
        weights, _, rank, _ = np.linalg.lstsq(features, target)
        if len(known) * np.var(features @ weights) > chdtri(max(int(rank) - 1, 1), 1e-3) * np.var(
            target
        ):
            return True
    return False
