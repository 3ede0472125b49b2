"""What the data alone says of its lags and time scales."""

from itertools import pairwise

import numpy as np

from workbench.arrays import Floats, Ints

USUAL_LAG = 30
_ORDER = 4  # of the autoregressions that whiten the signals
_MOST_ROWS = 20_000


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
    return np.fft.irfft(product, length)[: lags + 1]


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


def suggested_max_lag(signals: Floats, bounds: Ints) -> int:
    """30 samples; fewer if segments are short, and more if an input clearly acts later."""
    lengths = np.sort(np.diff(bounds))
    typical = int(lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)])
    lag = max(1, min(USUAL_LAG, typical // 6))
    reach = min(typical // 3, 1000)
    if reach > lag:
        for row in lag_evidence(signals, bounds, reach):
            peak = int(np.argmax(row >= 0.85 * row.max()))  # a periodic input repeats its peak
            if row[peak] > 6.0 and (peak <= lag or row[peak] > 1.5 * row[: lag + 1].max()):
                lag = max(lag, min(peak + 5, reach))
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
