"""What the data alone says of its lags and time scales."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints

USUAL_LAG = 30
_ORDER = 4  # of the autoregressions that whiten the signals
_MOST_ROWS = 20_000
_CLEAR = 6.0  # standard errors
_MOST_SCANNED, _SCANNED_VALUES, _PASSES = 8, 24_000, 3  # inputs, and their samples in all
_TIME_CONSTANTS = 16
_MATTERS = 0.1  # of the output's variance: a smaller part may just be making up for a misfit


def interpolated(measured: Floats, bounds: Ints) -> Floats:
    """`measured` with straight lines across the missing samples of each segment."""
    filled = measured.copy()
    if np.isnan(measured).any():
        for start, stop in pairwise(bounds):
            known = np.flatnonzero(~np.isnan(measured[start:stop]))
            if len(known):
                filled[start:stop] = np.interp(range(stop - start), known, measured[start + known])
    return np.nan_to_num(filled, nan=float(np.nanmean(measured)))


def _innovations(signal: Floats, usable: Floats) -> Floats:
    """What `signal`'s own past does not predict, at unit length."""
    signal = signal - signal.mean()
    past = np.array([np.roll(signal, lag) * usable for lag in range(1, _ORDER + 1)])
    rest: Floats = signal * usable - np.linalg.lstsq(past @ past.T, past @ signal)[0] @ past
    return rest / (np.linalg.norm(rest) or 1.0)


def _correlation(later: Floats, earlier: Floats, lags: int) -> Floats:
    length = 1 << (len(later) + lags).bit_length()
    product = np.fft.rfft(later, length) * np.fft.rfft(earlier, length).conj()
    return np.fft.irfft(product, length)[..., : lags + 1]


def lag_evidence(signals: Floats, bounds: Ints, lags: int) -> Floats:
    """For each input and each lag up to `lags`, how strongly the output answers it.

    The figure is a prewhitened cross-correlation in standard errors, of the input or of its
    square, whichever is larger.
    """
    *inputs, output = signals[:, :_MOST_ROWS]
    output = interpolated(signals[-1], bounds)[:_MOST_ROWS]
    usable = np.ones(len(output))
    for start in bounds[bounds < len(output)]:
        usable[start : start + _ORDER] = 0.0
    answer, evidence = _innovations(output, usable), np.zeros((len(inputs), lags + 1))
    for row, signal in zip(evidence, inputs, strict=True):
        for form in (signal, (signal - signal.mean()) ** 2):
            found = np.abs(_correlation(answer, _innovations(form, usable), lags))
            np.maximum(row, found * np.sqrt(usable.sum()), out=row)
    return evidence


class _Scan(NamedTuple):
    """The `lags` of the inputs that clearly act, and their `shares` of the output's variance.

    The fit's whitened errors have this `log_variance`, and are `worth` so many independent ones.
    """

    lags: dict[int, int]
    shares: dict[int, float]
    log_variance: float
    worth: float


def _convolved(first: Floats, second: Floats) -> Floats:
    length = 1 << (2 * first.shape[-1] - 1).bit_length()
    product = np.fft.rfft(first, length) * np.fft.rfft(second, length)
    return np.fft.irfft(product, length)[..., : first.shape[-1]]


def _answer(responses: Floats, target: Floats, lags: int) -> tuple[int, int, float, float]:
    """The row of `responses` that best fits `target`, with its lag, weight and strength.

    The strength is twice the log of the likelihood ratio, for white errors.
    """
    rows, target = len(target), target - target.mean()
    sums, squares = (each.cumsum(axis=1)[:, : -lags - 2 : -1] for each in (responses, responses**2))
    products = _correlation(target, responses, lags)
    weights = products / (squares - sums**2 / rows + 1e-9 * squares[:, :1] + 1e-300)
    left = 1 - weights * products / (target @ target + 1e-300)
    # A charge for the lag's size picks the first of those that a periodic input cannot tell apart.
    strengths = -rows * np.log(np.maximum(left, 1e-12)) - 2 * np.log1p(np.arange(lags + 1))
    best, lag = divmod(int(strengths.argmax()), lags + 1)
    return best, lag, float(weights[best, lag]), float(strengths[best, lag])


def _scan(signals: Floats, bounds: Ints, evidence: Floats) -> _Scan:
    """Fit the output as a sum of delayed lags of first or second order, an input at a time.

    Each is tried at every lag of `evidence`, on a grid of time constants. The errors are whitened
    by taking off their moving average, which suits noise and drift alike. Unlike a prewhitened
    correlation, this finds a slow answer to a few steps.
    """
    ranked = np.argsort(-evidence.max(axis=1), kind="stable")[:_MOST_SCANNED].tolist()
    rows = min(_SCANNED_VALUES // max(len(ranked), 3), signals.shape[1])
    steps, lags = np.arange(rows), min(evidence.shape[1], rows // 2) - 1
    poles = np.exp(-1 / np.geomspace(0.3, rows / 3, _TIME_CONSTANTS))[:, None]
    impulses = np.vstack([decays := poles**steps, (steps + 1) * decays])
    whiteners = np.hstack([np.ones_like(poles), (poles - 1) * decays[:, :-1]])
    moves = np.vstack([signals[ranked, :rows], interpolated(signals[-1], bounds)[:rows]])
    *inputs, rest = (moves - moves[:, :1]) / (np.ptp(moves, axis=1)[:, None] + 1e-300)
    parts, whole = np.zeros((len(inputs), rows)), float(rest.var()) + 1e-300
    answers: dict[int, tuple[int, float]] = {}

    def whitened() -> tuple[Floats, Floats]:
        errors = _convolved(whiteners, rest - rest[:_ORDER].mean())
        return whiteners[best := errors.var(axis=1).argmin()], errors[best] - errors[best].mean()

    for _ in range(_PASSES):
        whitener, level = whitened()[0], rest[:_ORDER].mean()
        for row, signal, part in zip(ranked, inputs, parts, strict=True):
            rest += part
            responses = _convolved(impulses, _convolved(whitener, signal))
            target = _convolved(whitener, rest - level)
            best, lag, weight, strength = _answer(responses, target, lags)
            part[:] = weight * _convolved(impulses[best], np.append(np.zeros(lag), signal)[:rows])
            rest -= part
            answers[row] = lag, strength
    errors = whitened()[1]
    squares = float(errors @ errors) + 1e-300
    correlation = max(float(errors[1:] @ errors[:-1]) / squares, 0.0)
    share = (1 - correlation) / (1 + correlation)
    found = {row: lag for row, (lag, strength) in answers.items() if share * strength > _CLEAR**2}
    shares = dict(zip(ranked, parts.var(axis=1) / whole, strict=True))
    return _Scan(found, shares, math.log(squares / rows), share * rows)


def _peak(evidence: Floats) -> int:
    return int(np.argmax(evidence >= 0.85 * evidence.max()))  # a periodic input repeats its peak


def dead_times(signals: Floats, bounds: Ints, evidence: Floats) -> Ints:
    """For each input, the likeliest lag at which it first acts, or 0 if the data do not show one.

    It is among the lags of `evidence`, which is that of `lag_evidence`.
    """
    found = np.array([_peak(row) * (row.max() > _CLEAR) for row in evidence], np.int64)
    for row, lag in _scan(signals, bounds, evidence).lags.items():
        found[row] = lag
    return found


def suggested_max_lag(signals: Floats, bounds: Ints) -> int:
    """30 samples; fewer if segments are short, and more if an input clearly acts later."""
    lengths = np.sort(np.diff(bounds))
    typical = int(lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)])
    lag = max(1, min(USUAL_LAG, typical // 6))
    reach = min(typical // 3, 1000)
    if reach > lag:
        for row in (evidence := lag_evidence(signals, bounds, reach)):
            peak = _peak(row)
            if row[peak] > _CLEAR and (peak <= lag or row[peak] > 1.5 * row[: lag + 1].max()):
                lag = max(lag, min(peak + 5, reach))
        found, shares, log_variance, worth = _scan(signals, bounds, evidence)
        if (late := max((found[row] for row in found if shares[row] > _MATTERS), default=0)) > lag:
            without = _scan(signals, bounds, evidence[:, : lag + 1]).log_variance
            if worth * (without - log_variance) > _CLEAR**2:
                lag = min(late + late // 10 + 5, reach)
    return lag


def suggested_warmup(signals: Floats, bounds: Ints, max_lag: int) -> int:
    """`max_lag`, unless that would cut out most of what the segments show, or much after a rest.

    At rest the history before a segment is known, and a step test may move early and never again.
    """
    inputs, output = signals[:-1, :_MOST_ROWS], interpolated(signals[-1], bounds)[:_MOST_ROWS]
    starts = bounds[:-1][bounds[:-1] < len(output)]
    heads = np.minimum(
        starts[:, None] + np.arange(max_lag + 1), bounds[1 : len(starts) + 1, None] - 1
    )
    heads = np.minimum(heads, len(output) - 1)
    signals = np.vstack([inputs, output])
    tolerances = np.append(0.02 * np.ptp(inputs, axis=1), 0.3 * output.std())[:, None, None]
    moved = np.abs(signals[:, heads] - signals[:, heads[:, :1]]) > tolerances
    rest = int(np.append(moved.any(axis=(0, 1)), True).argmax())
    steps = (np.abs(np.diff(inputs)) > tolerances[:-1, 0]).any(axis=0).sum()
    step_test = moved[:-1].any() and steps <= 8 * len(starts)
    squares = (output - output.mean()) ** 2
    share = squares[np.unique(heads)].sum() / (squares.sum() or 1.0)
    head_share = len(np.unique(heads)) / len(output)
    if share > max(0.6, 3 * head_share) or (
        rest >= 3 and (step_test or share > max(0.3, 2 * head_share))
    ):
        return min(max(rest, 2), max_lag)
    return max_lag


def memory(output: Floats) -> int:
    """The samples over which `output` stays correlated with itself."""
    centred = output - output.mean()
    correlation = _correlation(centred, centred, len(output) // 4)
    return int(np.argmax(np.append(correlation, 0.0) < correlation[0] / np.e))
