"""Finds the inputs that a controller moves, from how they follow an output.

An input and an output that move together may be a plant or its controller. These mark a controller:

- The output's noise foretells the input (Granger causality), and not just as a second sensor would.
- A short law gives the input from earlier outputs far better than its own past does.
- The input acts against the output within the sample, and the output then answers the other way.
- A law holds within the sample that, read backwards, is no plant: it has integral action, or is an
  exact negative ratio between two signals that nobody steps.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.caching import per_owner
from workbench.data import Dataset

_LAW, _PAST = 4, 12  # the lags of a control law, and those of an input's own past
_AHEAD = (1, 2, 4, 8, 16, 32)  # samples after which the output may answer
_FEWEST_ROWS, _MOST_ROWS, _MOST_OTHERS = 40, 4_000, 3
_CLEAR, _JUMP = 4.0, 6.0  # standard errors
_EXACT, _SLIGHT, _SOME, _HALF = 1e-3, 0.02, 0.15, 0.5  # shares of a variance

_Read = tuple[str, int]  # a column and its lag


class Loop(NamedTuple):
    """An `input` that follows an `output`, and whether it does so `at_once`, within the sample.

    `setpoints` are the columns that act only through this controller. The input was `moved` if
    something besides the output drove it, as setpoint steps or dither do. If not, the data holds
    the controller and not the plant.
    """

    input: str
    output: str
    at_once: bool
    setpoints: tuple[str, ...]
    moved: bool


@per_owner
def loops(data: Dataset) -> tuple[Loop, ...]:
    """The feedback loops that `data` shows: at most one for each input, with its closest output."""
    signals, lengths = (
        dict(zip((*data.inputs, *data.outputs), data.signals, strict=True)),
        np.diff(data.bounds),
    )
    rows = np.flatnonzero(np.arange(len(data)) - np.repeat(data.bounds[:-1], lengths) >= _PAST)
    if not data.dynamic or len(rows) < _FEWEST_ROWS:
        return ()
    rows = rows[np.random.default_rng(0).random(len(rows)) < _MOST_ROWS / len(rows)]
    ends, inputs = np.repeat(data.bounds[1:] - 1, lengths), data.signals[: len(data.inputs)]
    changes = inputs[:, rows] - inputs[:, rows - 1]
    changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-300
    held = [name for name in data.inputs if not np.ptp(signals[name])]
    found = []
    for name, u, change in zip(data.inputs, inputs, changes, strict=True):
        recent = u[rows - np.arange(3)[:, None]]
        free = ((recent > u.min()) & (recent < u.max())).all(axis=0)
        # A controller moves sample after sample while it is off its limits. A test signal may rest.
        if np.diff(recent[:, free], axis=0).all(axis=0).sum() < max(_FEWEST_ROWS, free.sum() / 10):
            continue
        alike = (data.inputs[i] for i in np.argsort(-np.abs(changes @ change), kind="stable"))
        others = [each for each in alike if each != name and each not in held][:_MOST_OTHERS]
        lagged = [_Lagged.of(signals, name, y, others, rows[free], ends) for y in data.outputs]
        pairs = [_Pair(each) for each in lagged if each.count >= _FEWEST_ROWS]
        pairs.sort(key=lambda pair: pair.left(0))
        if loop := next(filter(None, (pair.loop() for pair in pairs)), None):
            y = signals[loop.output]
            level = [each for each in held if abs(signals[each][0] - np.nanmean(y)) < np.nanstd(y)]
            found.append(loop._replace(setpoints=(*loop.setpoints, *level)))
    setpoints = {name for loop in found for name in loop.setpoints}
    return tuple(loop for loop in found if loop.input not in setpoints)


def _lags(names: Iterable[str], first: int, last: int = _LAW) -> list[_Read]:
    return [(name, lag) for name in names for lag in range(first, last + 1)]


class _Lagged:
    """Regressions among some `reads`, each of which has a row of the `table`."""

    def __init__(self, reads: list[_Read], table: Floats) -> None:
        self.reads, self.count = reads, table.shape[1]
        self._table = table - table.sum(axis=1, keepdims=True) / max(self.count, 1)
        self._gram = self._table @ self._table.T
        self._gram += np.diag(1e-11 * self._gram.diagonal() + 1e-100)

    @classmethod
    def of(
        cls, signals: dict[str, Floats], u: str, y: str, others: list[str], rows: Ints, ends: Ints
    ) -> "_Lagged":
        """All that is read of `u`, `y` and `others`, on those `rows` where it is known."""
        reads = [*_lags([u], 0, _PAST), *_lags([y, *others], 0), *((y, -n) for n in _AHEAD)]
        last = ends[rows]
        table = np.array([signals[name][np.minimum(rows - lag, last)] for name, lag in reads])
        return cls(reads, table[:, ~np.isnan(table).any(axis=0)])

    def on(self, rows: Flags) -> "_Lagged":
        return self if rows.all() else _Lagged(self.reads, self._table[:, rows])

    def row(self, read: _Read) -> Floats:
        return np.asarray(self._table[self.reads.index(read)])

    def products(self, reads: list[_Read]) -> Floats:
        places = [*map(self.reads.index, reads)]
        return np.asarray(self._gram[np.ix_(places, places)])

    def given(self, known: list[_Read], *wanted: _Read) -> Floats:
        """The sums of squares and products of what the `known` leave of the `wanted`."""
        root = np.linalg.cholesky(self.products([*known, *wanted]))[len(known) :, len(known) :]
        return np.asarray(root @ root.T)

    def weights(self, known: list[_Read], of: _Read) -> Floats:
        gram = self.products([*known, of])
        return np.asarray(np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]), float)

    def link(self, known: list[_Read], first: _Read, second: _Read) -> float:
        """The partial correlation of two reads, in standard errors."""
        (a, both), (_, b) = self.given(known, first, second)
        return float(
            both * math.sqrt(max(self.count - len(known), 0) / max(a * b - both**2, 1e-300))
        )

    def share(self, known: list[_Read], more: list[_Read], of: _Read) -> float:
        """The share that `more` explains of what the `known` leave, or 0 if chance may do that."""
        ratio = float(self.given([*known, *more], of).item() / self.given(known, of).item())
        evidence = -(self.count - len(known) - len(more)) * math.log(ratio)
        return 1 - ratio if evidence > _CLEAR**2 + 3 * len(more) else 0.0

    def change(self, name: str) -> float:
        """The sum of squares of a column's changes from one sample to the next."""
        return float(self.products(_lags([name], 0, 1)).ravel() @ [1, -1, -1, 1])

    def roughness(self, name: str) -> float:
        """`change` over the sum of squares: 2 for white noise, and near 0 for what wanders."""
        return self.change(name) / float(self.given([], (name, 0)).item())


class _Pair:
    """An input `u` that may follow an output `y`, on `all` rows and on the `calm` ones.

    The calm rows lack the jumps that an unlogged setpoint gives, which would drown the law.
    """

    def __init__(self, lagged: _Lagged) -> None:
        self.u, self.y, *self.others = dict.fromkeys(name for name, _ in lagged.reads)
        self.now, self.own = (self.u, 0), _lags([self.u], 1, _PAST)
        self.all = self.calm = lagged
        self.setpoints = [name for name in self.others if self._is_setpoint(name)]
        self.rest = [name for name in self.others if name not in self.setpoints]
        law = [*_lags([self.u], 1), *_lags([self.y, *self.rest], 0)]
        table, u = np.array([*map(lagged.row, law)]), lagged.row(self.now)
        for _ in range(3):
            misfit = u - self.calm.weights(law, self.now) @ table
            misfit = np.abs(misfit - np.median(misfit))
            jumps = misfit > _JUMP * np.quantile(misfit, 0.68)
            self.calm = lagged.on(~jumps)
        # Where the input jumps by itself, the law misses by just that jump.
        moves = np.abs(u - table[0])
        self.jumped = bool((jumps & (np.abs(misfit - moves) < moves / 3)).any())

    def _is_setpoint(self, name: str) -> bool:
        """Whether the law reads a column as it does minus the output, and the plant does not."""
        rest, own, lagged = [n for n in self.others if n != name], _lags([name], 0), self.all
        if not all(
            lagged.share([*self.own, *_lags([self.y, *rest], n)], own, self.now) for n in (0, 1)
        ):
            return False
        law = [*_lags([self.u], 1), *_lags([self.y, *self.others], 0)]
        sums = np.array([[each == n for each, _ in law] for n in (self.y, name)], float)
        (of_y, of_own), both = sums @ lagged.weights(law, self.now), sums.sum(axis=0)
        doubt = both @ np.linalg.solve(lagged.products(law), both) / lagged.count
        doubt = math.sqrt(abs(doubt) * lagged.given(law, self.now).item())
        direct = lagged.share([*self.own, *_lags([self.y, *rest], 1)], own, (self.y, 0))
        mirrors = of_y * of_own < 0 and abs(of_y + of_own) < abs(of_y) / 5 + 3 * doubt
        return bool(mirrors and direct < _SOME)

    def left(self, lag: int) -> float:
        """What a short law on the outputs from `lag` back leaves, over what u's own past does."""
        others = _lags(self.others, 0)
        law = self.calm.given([*others, *_lags([self.u], 1), *_lags([self.y], lag)], self.now)
        return float(law.item() / self.calm.given([*others, *self.own], self.now).item())

    def _backwards(self, lagged: _Lagged, others: list[str]) -> float:
        """Were y to answer u at once, where its step response would end, over where it starts."""
        plant = [self.now, *self.own, *_lags([self.y], 1), *_lags(others, 0)]
        drive, lags, _ = np.split(lagged.weights(plant, (self.y, 0)), [_PAST + 1, _PAST + _LAW + 1])
        return float(drive.sum() / (drive[0] * max(1 - lags.sum(), 1e-3)))

    def _is_noisy(self, name: str) -> bool:
        """Whether a column's changes hold news. Smooth signals foretell each other in any order."""
        news = self.calm.given([*self.own, *_lags([self.y], 1)], (name, 0)).item()
        return bool(news > _SOME * self.calm.change(name))

    def _is_no_plant(self, left: float, sign: float) -> bool:
        """Whether a law within the sample, which leaves the share `left`, is a controller's."""
        u, y, calm = self.u, self.y, self.calm
        if left > _HALF or calm.roughness(u) > 1.0:
            return False
        if calm.given([(y, 0)], self.now).item() < _EXACT * calm.change(u):
            moves = np.abs(self.all.row(self.now) - self.all.row((u, 1)))
            return bool(sign < 0 and np.median(moves) > moves.std() / 2)
        ending = abs(self._backwards(calm, self.others))
        if left < _EXACT:
            return ending < _SLIGHT
        return ending < _SOME / 2 and calm.roughness(u) < calm.roughness(y)

    def loop(self) -> Loop | None:
        """The loop from `y` to `u`, if there is one."""
        y, now, calm = self.y, self.now, self.calm
        past, setpoints = [*self.own, *_lags(self.rest, 0)], _lags(self.setpoints, 0)
        shares = [
            calm.share([*past, *_lags([y], lag + 1), *setpoints], [(y, lag)], now)
            for lag in range(_LAW)
        ]
        if max(shares) < _SLIGHT:
            return None
        lag = next(lag for lag, share in enumerate(shares) if share > max(shares) / 3)
        known = [*past, *_lags([y], lag + 1)]
        sign, left = np.sign(calm.link([*known, *setpoints], now, (y, lag))), self.left(lag)
        answer = max((self.all.link([*known, (y, lag)], now, (y, -n)) for n in _AHEAD), key=abs)
        opposed, noisy = -sign * answer > _CLEAR, self._is_noisy(self.u) and self._is_noisy(y)
        foretold = all(
            calm.share([*self.own, *_lags(self.rest, first)], _lags([y], 1), now) > _SLIGHT
            for first in (0, 1)
        )
        if lag:
            lawful = self._is_noisy(y) and left < _HALF / 2
            found = lawful or (noisy and foretold and left < 1 and -sign * answer > 0)
        else:
            turns = left < 1 - 2 * _SOME and self._backwards(self.all, self.rest) < 0
            reverses = opposed and (turns or (foretold and left < 1))
            found = noisy and (reverses or self._is_no_plant(left, sign))
        if found or (self.jumped and opposed and left < _HALF):
            moved = bool(self.setpoints or opposed or left > _SOME)
            return Loop(self.u, y, not lag, tuple(self.setpoints), moved)
        return None
