"""Whether the other signals explain a value that looks bad, as an output that answers a pulse does.

Signals are in time order, and NaN is a value that is missing.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from workbench.arrays import Flags, Floats, Ints
from workbench.data.bad_values import (
    REACH,
    SHORT,
    apart,
    codes,
    dropouts,
    ends,
    inner_range,
    leaps,
    may_repeat,
    runs,
    varied,
    within,
)

MISFIT = 2.0  # In deviations of a linear model's usual error.
_MOST_INPUTS = 20


def output_spikes(output: Floats, inputs: Floats, bounds: Ints, *, ordered: bool) -> Flags:
    """Mark the values of an output that lie apart or leap, unless an input leads up to them."""
    found = apart(output, ordered=ordered)
    if not (found.any() or leaps(output) or dropouts(output).any()) or not varied(output[~found]):
        return found & False
    starts, stops = runs(found)
    # One exact number among noisy ones, for a moment, is a reading that dropped out.
    brief = 1 < found.sum() <= len(found) / 10 and (stops - starts).max() <= SHORT
    dropout = brief and np.ptp(output[found]) == 0
    sure = found & dropout
    if found.any() and not dropout:
        if any(_lead(signal, found, 4 * REACH * ordered) > 0.6 for signal in inputs):
            return found & False
        far = _absurd(output, found)
        for start, stop in zip(starts, stops, strict=True):
            garbled = (
                far[start:stop].all()
                and stop - start <= 4 * REACH
                and 0 < start < stop < len(found)
            )
            found[start:stop] = stop - start <= SHORT or garbled or np.ptp(output[start:stop]) == 0
    if not ordered:
        return found
    for start, stop in leaps(np.where(found, np.nan, output)):
        found[start:stop] = not (start in bounds and stop in bounds)
    found |= dropouts(output)
    starts, stops = runs(found)
    caused = _caused(output, inputs, starts)
    found = within(len(found), starts[~caused], stops[~caused])
    found[sure] = True
    if not dropout and found.any():
        far = found & _absurd(output, found)
        if (found & ~far).any() and _foreseen(output, inputs, found):
            return far
    return found


def _caused(output: Floats, inputs: Floats, rows: Ints) -> Flags:
    """Mark the `rows` where an output jumps after an input moved, as it does after its other moves.

    The gain at each lag is taken from the input's largest moves, without the one in question, and
    counts if it fits most of them.
    """
    jumps, lags = np.nan_to_num(np.diff(output, prepend=np.nan)), np.arange(4 * REACH + 1)
    jumps /= np.abs(jumps).max() or 1
    later, jump = np.pad(jumps, (0, lags[-1])), jumps[rows, None]
    caused = np.zeros(len(rows), bool)
    for signal in inputs:
        moves = np.nan_to_num(np.diff(signal, prepend=np.nan))
        moves /= np.abs(moves).max() or 1
        large = np.flatnonzero(np.abs(moves) > 0.2)[:2000]
        answers, sizes = later[large[:, None] + lags], moves[large]
        total, weight = sizes**3 @ answers, np.sum(sizes**4)
        fits = total**2 > 0.3 * weight * (sizes**2 @ answers**2)
        own = moves[np.maximum(rows[:, None] - lags, 0)]
        gains = (total - own**3 * jump) / np.maximum(weight - own**4, 0.1)
        # Before the first row, the input may have made any move.
        foretold = np.where(rows[:, None] > lags, gains * own * np.sign(jump), np.abs(gains))
        caused |= (fits & (foretold > 0.3 * np.abs(jump))).any(axis=1)
    return caused


def _foreseen(output: Floats, inputs: Floats, found: Flags) -> bool:
    """Tell whether the inputs foretell most of the runs `found`, if only ranks count.

    Ranks take the bend out of a plant that answers with a power or a threshold.
    """
    rows = slice(max(found.argmax() - 10_000, 0), found.argmax() + 10_000)
    starts = runs(found[rows])[0]
    ranks = pd.DataFrame(np.vstack([inputs[:_MOST_INPUTS, rows], output[rows]]).T).rank()
    scores = ndtri((ranks / (ranks.count() + 1)).to_numpy().T)
    errors = _errors(scores[:-1], scores[-1], found[rows], ahead=False)[0]
    jumps = scores[-1, starts] - scores[-1, starts - 1]
    high = np.abs(errors[starts]) < 0.25 * np.abs(scores[-1, starts])
    sudden = (errors[starts] - errors[starts - 1]) * np.sign(jumps) < 0.4 * np.abs(jumps)
    return bool(np.mean(high | (sudden & (len(starts) > 2))) >= 0.5)


def _absurd(signal: Floats, found: Flags) -> Flags:
    """Mark the values that are 20 ranges from those that were not `found`."""
    rest = signal[~found]
    return np.asarray(np.abs(signal - np.nanmedian(rest)) > 20 * np.ptp(ends(rest)))


def _lead(signal: Floats, flags: Flags, reach: int) -> float:
    """Give the largest correlation of the flags with the signal up to `reach` rows earlier."""
    centred = np.nan_to_num(signal - np.nanmean(signal))
    rows, size = (
        np.flatnonzero(flags),
        np.linalg.norm(centred) * np.linalg.norm(flags - flags.mean()),
    )
    sums = [centred[rows[rows >= lag] - lag].sum() for lag in range(reach + 1)]
    return float(np.abs(sums).max() / size) if size else 0.0


def input_spikes(inputs: Floats, row: int, outputs: Floats, *, ordered: bool) -> Flags:
    """Mark the values of one of the inputs that lie apart, unless an output answers them."""
    signal = inputs[row]
    outlying = apart(signal, ordered=ordered)
    if not 0 < np.count_nonzero(outlying) < len(signal) / 2:
        return outlying & False
    middle, far = np.nanmedian(signal[~outlying]), _absurd(signal, outlying)
    # A short record is too little to miss an answer in.
    found = outlying & (far | (len(signal) >= 4 * REACH))
    for start, stop in zip(*runs(outlying), strict=True):
        # A long stay is a state of the plant, unless it is at one number that cannot be true.
        exact = not np.ptp(signal[start:stop])
        if stop - start > SHORT and not (exact and far[start] and signal[start]):
            found[start:stop] = False
    for side in (found & (signal > middle), found & (signal < middle)):
        starts = runs(side)[0]
        sharp = len(starts) and any(_answers(output, starts, ordered) for output in outputs)
        if sharp or (ordered and answered(inputs, row, side, outputs)):
            found &= ~side
    return found


def input_dropouts(inputs: Floats, row: int, outputs: Floats) -> Flags:
    """Mark where an input reads zero or one far number, while an output goes on as usual."""
    signal = inputs[row]
    suspect = dropouts(signal)
    if may_repeat(signal) and (far := apart(signal)).mean() < 1 / 3:
        for start, stop in zip(*runs(far), strict=True):
            suspect[start:stop] |= stop - start > SHORT and not np.ptp(signal[start:stop])
    if not suspect.any():
        return suspect
    found, bridged, near = suspect & False, inputs.copy(), _after(suspect, SHORT + 3)
    bridged[row] = pd.Series(signal).mask(suspect).interpolate(limit_direction="both")
    for output in outputs:
        taken, spared = (np.abs(misfits(each, output, near)) for each in (inputs, bridged))
        low, high = inner_range(output[~near], 0)
        for start, stop in zip(*runs(suspect), strict=True):
            after = slice(start, stop + SHORT)
            least, most = inner_range(output[after])
            usual = low < (least + most) / 2 < high
            belied = inner_range(taken[after])[1] > max(
                2 * inner_range(spared[after])[1], 2 * MISFIT
            )
            found[start:stop] |= usual and belied
    return found


def _after(flags: Flags, reach: int) -> Flags:
    """Mark the rows that are flagged, or less than `reach` rows after one that is."""
    return np.convolve(flags, np.ones(reach))[: len(flags)] > 0


def answered(inputs: Floats, row: int, found: Flags, outputs: Floats) -> bool:
    """Tell whether an output has an answer, if slow or late, to the values `found` in one input."""
    if not found.any():
        return False
    values = inputs[row, found]
    # Other faults are no answer.
    inputs = np.array([np.where(apart(u) | codes(u), np.nan, u) for u in inputs])
    calm, inputs[row, found] = inputs.copy(), values
    calm[row, found] = pd.Series(np.where(found, np.nan, calm[row])).ffill().bfill()[found]
    after = _after(found, int(np.clip(len(found) / 2 / len(runs(found)[0]), REACH, 4 * REACH)))

    def excess(drivers: Floats, output: Floats) -> float:
        errors, least = np.abs(misfits(drivers, output, after)), 2 * MISFIT
        if np.isnan(errors).all():  # Too few rows for a model.
            errors, least = np.abs(output - np.mean(ends(output[~after]))), 1e-300
        return ends(errors[after])[1] / max(ends(errors[~after])[1], least)

    for output in outputs:
        # The values found may hide ordinary ones, so what a linear model leaves unexplained must
        # fit those found, or else be too large for this input's others.
        if (unexplained := excess(calm, output)) > 2:
            taken = excess(inputs, output)
            if taken < 2 or (
                taken < 5 * unexplained and excess(np.delete(calm, row, 0), output) > 2
            ):
                return True
    return False


def _answers(output: Floats, starts: Ints, ordered: bool) -> bool:
    """Tell whether an output moves unusually fast at some one lag after the rows `starts`."""
    known = np.flatnonzero(~np.isnan(output))
    if len(known) < 2:
        return False
    moves = np.diff(output[known]) if ordered else output[known] - np.median(output[known])
    usual = np.quantile(np.abs(moves), 0.995 - min(3 * len(starts) / len(moves), 0.03))
    reach = 4 * REACH if len(starts) > 2 else REACH
    places = np.searchsorted(known, starts)[:, None] - ordered + np.arange(reach * ordered + 1)
    means = moves[places.clip(0, len(moves) - 1)].mean(axis=0)
    return bool(np.abs(means).max() > 2 * usual / np.sqrt(len(starts)))


def misfits(inputs: Floats, output: Floats, suspect: Flags) -> Floats:
    """Give the errors of a linear model that predicts ten rows ahead, in its usual deviations.

    It does not learn from `suspect` rows. The errors are NaN where there is too little to go by.
    """
    errors, usual = _errors(inputs[:_MOST_INPUTS], output, suspect, ahead=True)
    return errors / usual


def _errors(inputs: Floats, output: Floats, suspect: Flags, *, ahead: bool) -> tuple[Floats, float]:
    """Fit the output to the inputs' recent values, and if `ahead` to its own of ten rows back."""
    lags = np.arange(SHORT + 3 if ahead else min(len(output) // (6 * len(inputs) + 1), REACH) + 1)
    own = lags[SHORT:] if ahead else lags[:0]
    sound = np.flatnonzero(~(suspect | np.isnan(output))[lags[-1] :]) + lags[-1]
    past = sound[:: len(sound) // 3000 + 1, None] - lags
    columns = [np.ones(len(past)), output[past[:, own]], *inputs[:, past], output[past[:, 0]]]
    table = np.column_stack(columns)
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 3 * table.shape[1] or not np.ptp(table[:, -1]):
        return np.full(len(output), np.nan), 1.0
    table, target = table[:, :-1], table[:, -1]
    scale = np.where(table.any(axis=0), np.abs(table).max(axis=0), 1)
    weights = np.linalg.lstsq(table / scale, target)[0] / scale
    errors = output - weights[0]
    terms = [(output, lag) for lag in own] + [(signal, lag) for signal in inputs for lag in lags]
    for weight, (signal, lag) in zip(weights[1:], terms, strict=True):
        errors[lag:] -= weight * signal[: len(signal) - lag]
    errors[: lags[-1]] = np.nan
    digit = np.diff(np.unique(target)).min(initial=target.std())
    return errors, (target - table @ weights).std() + 0.01 * target.std() + digit / 2


def spread(errors: Floats) -> float:
    """Give the deviation of the errors that are known, or NaN if they are too few."""
    known = errors[~np.isnan(errors)]
    return float(known.std()) if len(known) >= SHORT // 2 else np.nan
