"""Finds the disturbance that best explains some residuals, by their exact likelihood."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import inline, kernel, routine
from workbench.model.expression.nodes import Number
from workbench.model.kernels import least_squares
from workbench.model.kernels.cholesky import eliminate, solve
from workbench.model.kernels.least_squares import NO_BOUNDS, NO_NUMBERS, NO_SITES, Effort
from workbench.model.kernels.normal_equations import NoiseFilters, weigh
from workbench.model.kernels.program import Records
from workbench.model.kernels.wiring import copy, fill
from workbench.model.lowering import lower
from workbench.model.simulation import scored, spans
from workbench.model.step import DOUBLINGS
from workbench.model.system import Disturbance, System

_ZERO = lower(System.of("residual", [Number(0.0, True)])).program()
_FAR = 3.0  # deviations from zero, past which a random walk is given a mean
_NUDGE, _STEPS, _SETTLED = 1e-3, 30, 0.02  # Newton's method; the last is in units of the BIC
_EDGE = 0.9995  # of a root: nearer to 1, a random walk explains as much


class Orders(NamedTuple):
    """How many `ar` and `ma` weights are fitted, and whether the disturbance also `drifts`."""

    ar: int = 0
    ma: int = 0
    drifts: bool = False

    def disturbance(self, roots: Sequence[float], deviation: float) -> Disturbance:
        """The disturbance of these partial autocorrelations and moving-average weights."""
        first, second, ma = _weights(np.array([*roots, 0.0]), *self)
        return Disturbance(
            deviation,
            (float(first), float(second))[: self.ar + self.drifts],
            (float(ma),) * self.ma,
        )


@inline
def _weights(roots: Floats, ar: int, ma: int, drifts: bool) -> tuple[float, float, float]:
    first, last = roots[0] if ar else 0.0, roots[ar] if ma else 0.0
    if drifts:
        return 1.0 + first, -first, last
    second = roots[1] if ar > 1 else 0.0
    return first * (1.0 - second), second, last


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
    row, (deviation, ar, ma, _) = np.empty(7), disturbance
    weights = (*ar, 0.0, 0.0)[:2] + (*ma, 0.0)[:1]
    _set_row(row, weights, deviation, level * disturbance.drifts)
    return row


@inline
def _set_row(row: Floats, weights: tuple[float, ...], deviation: float, level: float) -> None:
    a1, a2, g0, g1 = weights[0], weights[1], deviation, deviation * weights[2]
    p11, p12, p22, a, b, c, d = g0 * g0, g0 * g1, g1 * g1, a1, 1.0, a2, 0.0
    for _ in range(DOUBLINGS):
        first, second = a * p11 + b * p12, a * p12 + b * p22
        p22 += c * (c * p11 + d * p12) + d * (c * p12 + d * p22)
        p11, p12 = p11 + first * a + second * b, p12 + first * c + second * d
        a, b, c, d = a * a + b * c, b * (a + d), c * (a + d), d * d + b * c
    row[0], row[1], row[2], row[3] = a1, a2, g0, g1
    row[4], row[5], row[6] = p11 + level**2, p12 + a2 * level**2, p22 + (a2 * level) ** 2


class _Series(NamedTuple):
    """Residuals in `segments`, the `level` of a walk among them, and their `least` deviation."""

    values: Floats
    segments: Ints
    level: float
    least: float


@routine
def _deviance(
    series: _Series, orders: Orders, free: Floats, filters: NoiseFilters, totals: Floats
) -> tuple[float, float]:
    """-2 ln(likelihood) less a constant, and the deviation, at the roots `_EDGE` tanh(`free`)."""
    roots, zeros, loss = filters.states[0], filters.rows[0], 0.0
    for i in range(len(free)):
        roots[i] = _EDGE * np.tanh(free[i])
    weights = _weights(roots, orders.ar, orders.ma, orders.drifts)
    _set_row(filters.noise[0], weights, 1.0, series.level * orders.drifts)
    fill(totals, 0.0)
    for span in series.segments:
        copy(filters.covariances[0][:3], filters.noise[0][4:])
        fill(filters.covariances[0][3:], 0.0)
        loss += weigh(
            filters, 0, series.values[span[0] : span[2]], zeros, span[1] - span[0], totals
        )
    count = max(totals[0], 1.0)
    deviation = max(np.sqrt(loss / count), series.least)
    return 2 * count * np.log(deviation) + totals[3], deviation


@kernel
def _likeliest(series: _Series, orders: Orders, free: Floats, steps: int) -> tuple[float, float]:
    """Move `free` by Newton's method on differences, and give the `_deviance` there."""
    rows, count, totals = len(series.values), len(free), np.zeros(4)
    room = np.zeros((1, 7)), np.zeros((1, 6)), np.zeros((1, 4)), np.empty((3, rows))
    filters = NoiseFilters(*room, np.zeros((1, rows)))
    table, factor = np.zeros((count + 1, count + 1)), np.zeros((count + 1, count + 1))
    tried, ahead, step = np.zeros(count), np.zeros(count), np.zeros(count)
    best, deviation = _deviance(series, orders, free, filters, totals)
    for _ in range(steps if count else 0):
        for i in range(count):
            for j in range(-2, i):  # this root ahead, then behind, then ahead with each other one
                copy(tried, free)
                tried[i] += -_NUDGE if j == -1 else _NUDGE
                tried[max(j, 0)] += _NUDGE * (j >= 0)
                rise = _deviance(series, orders, tried, filters, totals)[0] - best
                if j == -2:
                    ahead[i] = rise
                elif j == -1:
                    table[i, i] = abs(ahead[i] + rise) / _NUDGE**2 + 1e-3
                    table[count, i] = (rise - ahead[i]) / (2 * _NUDGE)
                else:
                    table[i, j] = (rise - ahead[i] - ahead[j]) / _NUDGE**2
        before, damping = best, 1e-3
        while damping < 1e3 and best > before - _SETTLED:
            eliminate(table, count, damping, False, factor)
            solve(factor, factor[count], step)
            for i in range(count):
                tried[i] = free[i] + min(max(step[i], -1.0), 1.0)
            found, own = _deviance(series, orders, tried, filters, totals)
            if found < best:
                best, deviation, damping = found, own, 10 * damping
                copy(ahead, tried)
            damping *= 10
        if best < before:
            copy(free, ahead)
        if best > before - _SETTLED:
            break
    return best, deviation


class Remainder:
    """One output's residuals, which are NaN where there is none, in `segments` as in `Records`."""

    def __init__(self, values: Floats, segments: Ints, least: float) -> None:
        rows = values[spans(segments[:, 1], segments[:, 2])]
        self._known = known = rows[~np.isnan(rows)]
        level = self._mean = 0.0
        if known[2:].size:
            mean = float(known.mean())
            level = abs(mean) / float(np.diff(known).std() + least)  # in a walk's steps
            self._mean = mean if abs(mean) > _FAR * known.std() else 0.0
        self._series = _Series(np.ascontiguousarray(values), segments, level, float(least))

    def explained(self, orders: Orders, roots: Sequence[float] = ()) -> Explanation:
        """The disturbance with these roots, and the deviation that is likeliest for it."""
        return self.fitted(orders, roots, 0)

    def fitted(
        self, orders: Orders, roots: Sequence[float] | None = None, steps: int = _STEPS
    ) -> Explanation:
        """The likeliest disturbance of these orders, from some `roots` or from a guess."""
        if roots is None:
            roots = [0.5 if orders.drifts else 0.9, 0.1][: orders.ar] + [-0.3] * orders.ma
        free, count = (
            np.arctanh(np.clip(np.divide(roots, _EDGE), -0.9999, 0.9999)),
            len(self._known),
        )
        deviance, deviation = _likeliest(self._series, orders, free, steps * (count > len(roots)))
        roots = tuple((_EDGE * np.tanh(free)).tolist())
        found = orders.disturbance(roots, deviation)._replace(mean=self._mean * orders.drifts)
        return Explanation(deviance + len(roots) * math.log(count or 1), orders, roots, found)

    def innovations(self, disturbance: Disturbance) -> Floats:
        """What is new in each residual, in units of its deviation, or NaN if it is not scored."""
        values, segments, level, _ = self._series
        records = Records(values[None], values[None], segments, np.zeros((len(segments), 1)), False)
        noise = filter_row(disturbance, level * disturbance.deviation)[None]
        *_, columns = least_squares.fit(
            _ZERO,
            records,
            records.initial,
            noise,
            Effort(columns=True),
            NO_NUMBERS,
            NO_BOUNDS,
            NO_SITES,
        )
        return np.where(scored(records)[0], columns[0, :, 0], np.nan)

    def best(self, candidates: Sequence[Orders]) -> Explanation:
        """The best of `candidates`. White noise needs no rival if it shows no correlation."""
        if WHITE in candidates:
            white, known = self.explained(WHITE), self._known
            shared = [np.sum(known[lag:] * known[:-lag]) for lag in range(1, min(6, len(known)))]
            strongest = np.square([*shared, sum(shared) / math.sqrt(5)]).max()
            limit = math.log(len(known) + 1) * len(known) * np.power(white.disturbance.deviation, 4)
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
