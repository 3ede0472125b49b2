"""Chooses a linear model's order, inputs, dead times and disturbance, by their likelihood."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from workbench.arrays import Floats
from workbench.fitting.disturbances import Explanation, Orders
from workbench.fitting.problem import Problem
from workbench.fitting.transfer import (
    UNREAD,
    Fitted,
    Fitter,
    Windows,
    poles_of,
    roots_of,
    with_window,
)
from workbench.model.model import Model

_HIGHEST_ORDER, _MOST_WEIGHTS, _SCANNED_LAGS = 8, 40, 40
_TIME_CONSTANTS = (2, 10, 50)  # of the first guesses, in samples
_NEW_ROOT, _PASSES = 0.5, 3
_WORK = 2e9  # about a third of a second. Unlike a clock, a count gives the same model every time.
_WINDOW_MOVES = ((1, 0), (0, -1), (-1, 0), (0, 1), (-1, -1), (1, 1))  # of its first and last lag
_ORDER_MOVES = (  # a new root, or None for one fewer, and a move of every window
    (None, (0, 0)),
    (None, (0, -1)),
    (None, (1, 1)),
    (0.5, (0, 0)),
    (0.5, (-1, -1)),
    (0.8, (-3, -3)),
    (0.97, (0, 1)),
)


def _likeliest(fits: Iterable[Fitted | None]) -> Fitted | None:
    return min(filter(None, fits), key=lambda fitted: fitted.bic, default=None)


def _allowed_lags(problem: Problem) -> dict[int, range]:
    """The lags that each input may have, by its row, with the strongest input first."""
    rows = [(problem.columns[name], first) for name, first in problem.acting.items()]
    rows.sort(key=lambda pair: -problem.evidence[pair[0]].max())
    return {row: range(first, problem.max_lag + 1) for row, first in rows}


class _Climb:
    """A local search, in which `best` is the likeliest model so far."""

    def __init__(self, problem: Problem) -> None:
        self.fitter = Fitter(problem, problem.sample)
        self.best = self.fitter.constant()
        self._white, self._most = self.best.found, min(_MOST_WEIGHTS, problem.count // 3)
        self._highest = min(_HIGHEST_ORDER, problem.max_lag, problem.count // 5)
        self._lags = dict(list(_allowed_lags(problem).items())[: self._most])

    def _offer(self, fitted: Fitted | None) -> bool:
        """Keep a fit if it is clearly the best so far, and say so."""
        if fitted and fitted.bic < self.best.bic - 0.1:
            self.best = fitted
            return True
        return False

    def _moved(self, row: int, window: range, first: int, last: int) -> range:
        """A window with its ends moved, within the lags that its input may have."""
        lags, start, stop = self._lags[row], window.start + first, window.stop + last
        return range(max(start, lags.start), min(stop, lags.stop)) or window

    def _all_moved(self, windows: Windows, first: int, last: int) -> Windows:
        return tuple(w and self._moved(row, w, first, last) for row, w in enumerate(windows))

    def _scanned(self, poles: Floats, windows: Windows, row: int, found: Explanation) -> Windows:
        """The windows with one input at its likeliest single lag."""
        lags = self._lags[row]
        lags = lags[:: math.ceil(len(lags) / _SCANNED_LAGS)]
        windows = self.fitter.placed(poles, windows, row, lags, 1, found)
        return with_window(windows, row, range(windows[row].start, windows[row].start + 1))

    def _settled(self, fitted: Fitted | None) -> Fitted | None:
        """A plant fitted again, under the disturbance that best explains what it leaves."""
        if not fitted:
            return None
        fitted = self.fitter.explained(fitted)
        return self.fitter.tuned(fitted.transfer, fitted.found) or fitted

    def static(self) -> None:
        """Least squares on every input."""
        poles, unread, _ = self.best.transfer
        windows = tuple(self._lags.get(row, UNREAD) for row in range(len(unread)))
        start = self.fitter.started(poles, windows, self._white)
        self.best = self.fitter.tuned(start, self._white) or self.best

    def _of_first_order(self, tau: float, found: Explanation) -> Fitted | None:
        poles, windows = np.exp([-1 / tau]), self.best.transfer.windows
        for row in self._lags:
            windows = self._scanned(poles, windows, row, found)
        return self.fitter.tuned(self.fitter.started(poles, windows, found), found)

    def _afresh(self, poles: Floats, windows: Windows, found: Explanation) -> Fitted | None:
        """A fit of this order, with each input's window chosen again near its present one."""
        fitter, used = self.fitter, [row for row in self._lags if windows[row]]
        reach = max(_SCANNED_LAGS // max(len(used), 1), _HIGHEST_ORDER)
        taps = max(min(len(poles) + 2, self._most // max(len(used), 1)), 1)
        near = self._all_moved(windows, -reach, reach // 2)
        single = tuple(window[:1] for window in windows)
        windows = self._all_moved(single, -(taps // 2), taps // 2) if used[1:] else near
        for row in used:
            poles = fitter.started(poles, windows, found, _PASSES if row == used[0] else 1).poles
            windows = fitter.placed(poles, windows, row, near[row], taps, found)
        fitted = fitter.tuned(fitter.started(poles, windows, found, 1), found)
        return fitted and fitter.explained(fitted)

    def raise_order(self) -> None:
        """Try each order in turn, under white noise and under the disturbance so far.

        A disturbance can stand in for a resonance, and so can a dead time. So each new pair of
        poles is also tried with neither.
        """
        self.best = self.fitter.explained(self.best)
        last = _likeliest(
            self._settled(_likeliest(self._of_first_order(tau, found) for tau in _TIME_CONSTANTS))
            for found in dict.fromkeys([self._white, self.best.found])
        )
        self._offer(last)
        last, misses = last or self.best, 0
        for order in range(2, self._highest + 1):
            roots = [*roots_of(last.transfer.poles), *[_NEW_ROOT] * order][:order]
            rivals = {each.orders: each for each in (self._white, last.found)}.values()
            windows = last.transfer.windows
            starts = [(windows, found) for found in rivals]
            if order % 2 == 0 and max((w.start for w in windows), default=0) > _HIGHEST_ORDER:
                prompt = tuple(w and self._lags[row][:1] for row, w in enumerate(windows))
                starts.append((prompt, self._white))
            last = _likeliest(self._afresh(poles_of(roots), *start) for start in starts) or last
            misses = 0 if self._offer(last) else misses + 1
            if misses >= 2 * len(rivals) or self.fitter.work > 0.7 * _WORK:
                break

    def _other_windows(self, row: int) -> Iterator[tuple[Floats, Windows]]:
        poles, windows, _ = self.best.transfer
        if window := windows[row]:
            for each in dict.fromkeys(self._moved(row, window, *move) for move in _WINDOW_MOVES):
                yield poles, with_window(windows, row, each)
            yield poles, with_window(windows, row, UNREAD)
        yield poles, self._scanned(poles, windows, row, self.best.found)

    def _other_orders(self) -> Iterator[tuple[Floats, Windows]]:
        poles, windows, _ = self.best.transfer
        roots = sorted(roots_of(poles), key=abs)
        for root, move in _ORDER_MOVES:
            if roots if root is None else len(roots) < self._highest:
                changed = roots[1:] if root is None else [*roots, root]
                yield poles_of(changed), self._all_moved(windows, *move)
        for root in roots:  # a zero may cancel any of them
            if root.imag >= 0:
                others = [each for each in roots if each not in (root, root.conjugate())]
                yield poles_of(others), self._all_moved(windows, 0, len(others) - len(roots))

    def _step(self, neighbours: Iterable[tuple[Floats, Windows]]) -> bool:
        """Go to the first of these that is better, if any is."""
        fitter, (bic, transfer, found, _) = self.fitter, self.best
        for poles, windows in neighbours:
            if fitter.work > _WORK:
                break
            new = len(poles) != len(transfer.poles) or windows != transfer.windows
            if new and sum(map(len, windows)) <= self._most:
                start = fitter.started(poles, windows, found, len(poles) < len(transfer.poles))
                if self._offer(fitter.tuned(start, found, bar=bic)):
                    return True
        return False

    def _drifting(self) -> Fitted | None:
        """The plant with a random walk in place of its slowest lag, which may be fitting one."""
        fitter, (poles, windows, _) = self.fitter, self.best.transfer
        roots = sorted(roots_of(poles), key=lambda root: abs(root - 1))
        if len(roots) < 2 or roots[0].imag:
            return None
        walk = fitter.explained(self.best, [Orders(ma=1, drifts=True)]).found
        start = fitter.started(poles_of(roots[1:]), self._all_moved(windows, 0, -1), walk)
        return self._settled(fitter.tuned(start, walk))

    def climb(self) -> None:
        """Take any step that lowers the criterion, until none does."""
        before = math.inf
        while self.best.bic < before and self.fitter.work < _WORK:
            before = self.best.bic
            for row in self._lags:
                while self._step(self._other_windows(row)):
                    pass
            while self._step(self._other_orders()):
                pass
            self._offer(_likeliest([self._settled(self.best), self._drifting()]))


def likeliest_linear(problem: Problem) -> Model:
    """The linear model of one output, with its disturbance, whose criterion is the lowest found."""
    with np.errstate(all="ignore"):
        search = _Climb(problem)
        if problem.data.dynamic:
            search.raise_order()
            search.climb()
        else:
            search.static()
        fitter, best = search.fitter, search.best
        if problem.sample is not problem.cleaned:
            fitter = Fitter(problem, problem.cleaned)
            best = fitter.tuned(best.transfer, best.found, 3) or best
    return fitter.model(best)
