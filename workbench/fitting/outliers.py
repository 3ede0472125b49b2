"""Finds the few gross errors in a measured output, so that fitting can leave them out."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.arrays import Flags, Floats, Ints

_QUANTILE, _TIMES = 0.94, 4.0  # for Gaussian noise, a limit of 7.5 deviations
_GROSS = 0.5  # of the output's own deviation: a smaller error does no harm
_CHUNK, _FEWEST, _MOST_FEATURES = 20_000, 40, 60


def _features(inputs: Floats, rows: Ints, evidence: Floats) -> Floats:
    """A constant, and the lagged inputs with most evidence with their squares, on `rows`."""
    count = min(_MOST_FEATURES, len(rows) // 16)
    sources, lags = np.unravel_index(np.argsort(-evidence, axis=None)[:count], evidence.shape)
    lagged = inputs[sources, np.maximum(rows[:, None] - lags, 0)]
    lagged = (lagged - lagged.mean(axis=0)) / (lagged.std(axis=0) + 1e-300)
    return np.column_stack([np.ones(len(rows)), lagged, lagged**2])


def _spikes(values: Floats, ordered: bool) -> tuple[Floats, float]:
    """How far each value stands out, and the limit on that for one that is not an outlier."""
    usual = values = values - np.median(values)
    if ordered:
        windows = sliding_window_view(np.pad(values, 2, mode="reflect"), 5)
        usual = values - np.median(windows[:, [0, 1, 3, 4]], axis=1)
        values = values - np.median(windows, axis=1)  # unlike a spike, a step survives this
    return np.abs(values), _TIMES * float(np.quantile(np.abs(usual), _QUANTILE))


def _gross(output: Floats, features: Floats, early: Flags, ordered: bool) -> Flags:
    """`early` rows lack the inputs' history, so only the output itself can tell of them."""
    gross, (plain, plain_limit) = np.zeros(len(output), bool), _spikes(output, ordered)
    for _ in range(3):
        kept, least = features[~gross], _GROSS * output[~gross].std()
        weights = np.linalg.lstsq(kept.T @ kept, kept.T @ output[~gross])[0]
        rest, limit = _spikes(output - features @ weights, ordered)
        found = np.where(early, plain > plain_limit, rest > max(limit, least)) & (plain > least)
        if (found == gross).all():
            break
        gross = found
    return gross


def outliers(
    signals: Floats, bounds: Ints, evidence: Floats, ordered: bool, trusted: Flags
) -> Ints:
    """The samples whose output is far from what the inputs and, if `ordered`, its neighbours say.

    `evidence` ranks each input and lag, as `lags.lag_evidence` does. A `trusted` sample is none.
    """
    measured = np.flatnonzero(~np.isnan(signals[-1]))
    found = [measured[:0]]
    for rows in np.array_split(measured, -(-len(measured) // _CHUNK)):
        if len(rows) >= _FEWEST:
            early = (
                rows - bounds[np.searchsorted(bounds, rows, "right") - 1] < evidence.shape[1] - 1
            )
            features = _features(signals, rows, evidence)
            found.append(rows[_gross(signals[-1, rows], features, early, ordered) & ~trusted[rows]])
    return np.concatenate(found)
