"""Fits A(q) y = c + Σ B(q) u beside a disturbance, for given orders and dead times."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import Floats, Ints
from workbench.caching import remembering
from workbench.fitting.disturbances import (
    CANDIDATES,
    WHITE,
    Explanation,
    Orders,
    Remainder,
    filter_row,
)
from workbench.fitting.problem import Problem
from workbench.model import simulation
from workbench.model.expression.nodes import Node, Number, Signal, call
from workbench.model.kernels import least_squares
from workbench.model.kernels.least_squares import NO_BOUNDS, NO_SITES, Effort
from workbench.model.kernels.program import FEEDBACK, INPUT, Program, Records, opened
from workbench.model.model import Model

Windows = tuple[range, ...]  # the lags at which each input is read
Read = tuple[int, int]  # a signal's row and its lag

UNREAD = range(0)
_LEAST_NOISE = 1e-7  # of the output's deviation
_GROWTH = 0.5  # the most by which a mode's logarithm may grow over the record
_CAUTION = 2.0  # times the BIC's price of a number, since real errors are never quite as modelled
_SLOWNESS = 2.0  # the numbers that a mode which never decays counts for, beside its own
_SETTLED = 0.05  # of the criterion: a fit stops when a step promises less
_RIDGE = 1e-11
_REMAINDER_WORK = 5_000  # for each row


class Transfer(NamedTuple):
    """The `poles`, which weigh the past outputs, and the `weights`: a constant, then each lag's."""

    poles: Floats
    windows: Windows
    weights: Floats


class Fitted(NamedTuple):
    """A `transfer`, the disturbance that was `found` for it, and their information criterion."""

    bic: float
    transfer: Transfer
    found: Explanation
    residuals: Floats


def with_window(windows: Windows, row: int, window: range) -> Windows:
    """`windows` with another for one input."""
    return (*windows[:row], window, *windows[row + 1 :])


def _reads(windows: Windows) -> list[Read]:
    return [(row, lag) for row, window in enumerate(windows) for lag in window]


def poles_of(roots: Sequence[complex] | Floats) -> Floats:
    """The weights on past outputs that give these roots."""
    return np.asarray(-np.atleast_1d(np.poly(roots)).real[1:])


def roots_of(poles: Floats) -> NDArray[Any]:
    """The inverse of `poles_of`."""
    if len(poles) < 2:
        return poles
    companion = np.eye(len(poles), k=-1)
    companion[0] = poles
    return np.linalg.eigvals(companion)


class Fitter:
    """Fits on some records of a problem, about their means, with each segment's start.

    `work` counts what it has done, in products of two samples.
    """

    def __init__(self, problem: Problem, records: Records) -> None:
        self._problem, self._means = problem, problem.sample.signals.mean(axis=1)
        level = self._means[-1]
        self._records = Records(
            records.signals - self._means[:, None],
            records.measured - level,
            records.segments,
            records.initial - level,
            False,
            records.weights,
        )
        self.count, self.work = int(simulation.scored(records).sum()), 0
        self._least = math.sqrt(_LEAST_NOISE**2 * problem.variance + problem.round_off)
        self._radius = 1 + _GROWTH / len(problem.data)
        self._blank = opened(problem.assemble([Number(0.0), self._term(0.0, -1, 1)]))
        self._records_at = remembering(self._delayed, 4)
        self._price = _CAUTION * math.log(self.count)

    def _term(self, weight: float, row: int, lag: int) -> Node:
        data = self._problem.data
        return call("mul", Number(float(weight)), Signal((*data.inputs, data.output)[row], lag))

    def model(self, fitted: Fitted) -> Model:
        """The model in the data's own units. Its constant takes the mean of any random walk."""
        poles, windows, (constant, *weights) = fitted.transfer
        reads, weights = [*_measured(fitted.transfer), *_reads(windows)], [*poles, *weights]
        if fitted.found.orders.drifts:
            constant += np.nanmean(fitted.residuals) * (1 - poles.sum())
        constant += self._means[-1] - self._means[[row for row, _ in reads]] @ weights
        terms = (self._term(weight, *read) for weight, read in zip(weights, reads, strict=True))
        disturbance = fitted.found.disturbance._replace(mean=0.0)
        # Where the fit is exact, the usual rule for errors serves any other data best.
        disturbed = self._problem.data.dynamic and disturbance.deviation > 2 * self._least
        return self._problem.model(
            (Number(float(constant)), *terms), None, disturbance if disturbed else None
        )

    def _delayed(self, delays: tuple[int, ...]) -> Records:
        """The records with each input so much later, and each start after the longest delay.

        Until then the plant answers inputs that nobody knows, which no start could make up for.
        """
        records, rows = self._records, np.arange(self._records.rows)
        starts, free, stops = records.segments.T
        firsts, signals = starts.repeat(stops - starts), records.signals.copy()
        for signal, delay in zip(signals, delays, strict=False):
            signal[:] = signal[np.maximum(rows - delay, firsts)]
        starts = np.clip(free - 1, starts, starts + max(delays, default=0))
        segments = np.column_stack([starts, free, stops])
        initial = signals[-1, starts, None]
        return records._replace(signals=signals, segments=segments, initial=initial)

    def _ready(self, transfer: Transfer, probes: Sequence[Read] = ()) -> tuple[Program, Records]:
        """The constant, the inputs' lags, the `probes` at no weight, and then the past outputs."""
        poles, windows, weights = transfer
        delays = tuple(0 if probes else window.start for window in windows)
        reads = [(INPUT, row, lag - delays[row]) for row, lag in _reads(windows)]
        reads += [(INPUT, *probe) for probe in probes]
        reads += [(FEEDBACK, 0, lag + 1) for lag in range(len(poles))]
        code = self._blank.code[[0, *[1, 2, 3] * len(reads)]]
        code[2::3] = np.reshape(reads, (-1, 3))
        values = np.zeros(len(code))
        values[_places(len(reads) + 1)] = np.concatenate([weights, np.zeros(len(probes)), poles])
        return self._blank.with_trees(code, values, len(reads) + 1), self._records_at(delays)

    def _solved(
        self,
        transfer: Transfer,
        count: int,
        found: Explanation,
        effort: Effort,
        probes: Sequence[Read] = (),
    ) -> tuple[Floats, float, tuple[float, float, float], Floats, Floats]:
        """`least_squares.fit` of the first `count` numbers, in the order of `_ready`."""
        program, records = self._ready(transfer, probes)
        noise = filter_row(found.disturbance._replace(deviation=1.0))[None]
        self.work += (records.rows + 500) * (count + 16) ** 2 * min(effort.iterations + 1, 4)
        return least_squares.fit(
            program, records, records.initial, noise, effort, _places(count), NO_BOUNDS, NO_SITES
        )

    def _products(
        self, transfer: Transfer, found: Explanation, probes: Sequence[Read]
    ) -> tuple[Floats, Floats]:
        """[J e]ᵀ[J e] for the weights and `probes`, with each column over its length; and those."""
        count, effort = len(transfer.weights) + len(probes), Effort(seeding=True, gram=True)
        lower = self._solved(transfer, count, found, effort, probes)[4][0]
        lengths = np.sqrt(np.abs(lower.diagonal())) + 1e-150
        products = np.nan_to_num((lower + lower.T) / lengths / lengths[:, None])
        np.fill_diagonal(products, 1 + _RIDGE)
        return products, lengths

    def _damped(self, poles: Floats) -> Floats:
        """`poles`, with any root that grows mirrored in the unit circle."""
        sizes = np.abs(roots := roots_of(poles))
        return (
            poles_of(roots / np.maximum(sizes, 1) ** 2) if (sizes > self._radius).any() else poles
        )

    def started(
        self, poles: Floats, windows: Windows, found: Explanation, passes: int = 0
    ) -> Transfer:
        """The best weights for these poles, after so many `passes` that move them.

        A pass is one of Steiglitz and McBride (1965): least squares on the equation's error,
        filtered by the poles so far. It needs no good start.
        """
        count = 1 + sum(map(len, windows))
        transfer = Transfer(poles, windows, np.zeros(count))
        for probes in [_measured(transfer)] * passes + [[]]:
            products, lengths = self._products(transfer, found, probes)
            step = np.linalg.solve(products[:-1, :-1], products[-1, :-1])
            step = np.nan_to_num(step * lengths[-1] / lengths[:-1])
            poles = self._damped(poles + step[count:]) if probes else poles
            transfer = Transfer(poles, windows, transfer.weights + step[:count])
        return transfer

    def placed(
        self, poles: Floats, windows: Windows, row: int, lags: range, most: int, found: Explanation
    ) -> Windows:
        """The windows with that of one input at its likeliest run of at `most` so many `lags`.

        Every run is judged at once, by a pass as in `started`. For single lags the poles stay.
        """
        others = with_window(windows, row, UNREAD)
        transfer = Transfer(poles, others, np.zeros(1 + sum(map(len, others))))
        probes = [*_measured(transfer) * (most > 1), *((row, lag) for lag in lags)]
        products, _ = self._products(transfer, found, probes)
        bic = self.count * np.log(_left_by_runs(products, len(lags), most))
        bic += self._price * np.arange(most)
        first, more = np.unravel_index(np.nan_to_num(bic, nan=math.inf).argmin(), bic.shape)
        return with_window(windows, row, lags[first : first + more + 1])

    def _charge(self, transfer: Transfer) -> float:
        """The criterion's charge for the numbers, and for naming each input's dead time.

        A mode about as slow as the record costs more, since with its start it can fit any trend.
        """
        poles, windows, weights = transfer
        lasting = np.minimum(np.abs(roots_of(poles)), 1) ** (self._records.rows / 4)
        numbers = len(poles) + len(weights) + _SLOWNESS * float(lasting.sum())
        naming = 2 * math.log(self._problem.max_lag + 1)
        return self._price * numbers + naming * sum(map(bool, windows))

    def tuned(
        self, start: Transfer, found: Explanation, iterations: int = 15, bar: float = math.inf
    ) -> Fitted | None:
        """The likeliest numbers under a disturbance, whose roots are then fitted again.

        None if the plant diverges, or if its criterion is not on course to fall below `bar`.
        """
        room = min((bar - self._charge(start) - found.bic) / self.count, 100.0)
        useful = self.count * found.disturbance.deviation**2 * math.exp(room)
        effort = Effort(iterations, _SETTLED / self.count, useful, seeding=True)
        count = len(start.weights) + len(start.poles)
        values, loss, _, pasts, _ = self._solved(start, count, found, effort)
        weights, poles = np.split(values[_places(count)], [len(start.weights)])
        transfer = Transfer(poles, start.windows, weights)
        if loss < useful and (damped := self._damped(poles)) is not poles:
            transfer = self.started(damped, start.windows, found)
            _, loss, _, pasts, _ = self._solved(transfer, 0, found, effort)
        return self._judged(transfer, found, pasts) if loss < useful else None

    def _judged(self, transfer: Transfer, found: Explanation, pasts: Floats) -> Fitted:
        program, records = self._ready(transfer)
        residuals = (records.measured - simulation.run(program, records, records.initial, pasts))[0]
        residuals[simulation.warm_rows(self._records)] = np.nan
        found = self._remainder(residuals).fitted(found.orders, found.roots)
        return Fitted(found.bic + self._charge(transfer), transfer, found, residuals)

    def _remainder(self, residuals: Floats) -> Remainder:
        self.work += _REMAINDER_WORK * len(residuals)
        weights = self._records.weights
        residuals = residuals * weights if len(weights) else residuals
        return Remainder(residuals, self._records.segments, self._least)

    def constant(self) -> Fitted:
        """The model that reads nothing, under white noise."""
        found = self._remainder(self._records.measured[0]).explained(WHITE)
        level = self.started(np.empty(0), (UNREAD,) * len(self._problem.columns), found)
        return self._judged(level, found, simulation.NO_PASTS)

    def explained(self, fitted: Fitted, candidates: Sequence[Orders] = CANDIDATES) -> Fitted:
        """The same plant with the best of the `candidates` for its disturbance."""
        found = self._remainder(fitted.residuals).best(candidates)
        return fitted._replace(bic=found.bic + self._charge(fitted.transfer), found=found)


def _measured(transfer: Transfer) -> list[Read]:
    """The past outputs as measured, whose row follows the inputs'."""
    return [(len(transfer.windows), lag + 1) for lag in range(len(transfer.poles))]


def _places(count: int) -> Ints:
    """The nodes of the first numbers of a constant plus weighted signals."""
    return np.maximum(np.arange(-2, 3 * count - 2, 3), 0)


def _left_by_runs(products: Floats, count: int, most: int) -> Floats:
    """What is left of the last column by each run of the `count` before it: [first, length - 1].

    All the earlier columns are fitted as well.
    """
    known = len(products) - count - 1
    shared = products[:known, known:]
    rest = products[known:, known:] - shared.T @ np.linalg.solve(products[:known, :known], shared)
    padded, places = np.eye(count + most), np.r_[:count, -1]
    padded[np.ix_(places, places)] = rest
    runs = np.column_stack([np.arange(count)[:, None] + np.arange(most), np.full(count, -1)])
    blocks, left = padded[runs[:, :, None], runs[:, None]], np.empty((count, most))
    for length in range(most):  # unlike LAPACK's Cholesky, this bears blocks that round-off spoils
        blocks = blocks[:, 1:, 1:] - blocks[:, 1:, :1] * blocks[:, :1, 1:] / blocks[:, :1, :1]
        left[:, length] = blocks[:, -1, -1]
    return left
