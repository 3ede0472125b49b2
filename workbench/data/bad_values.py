"""Values that no plant gave: codes for a failed reading, spikes, and a sensor that sticks.

Each function looks at signals in time order, in which NaN is a value that is missing.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtri

from workbench.arrays import Flags, Floats, Ints

SHORT = 10  # The most rows of a spike.
REACH = 30  # The rows within which an output answers an input, or 4 times that if it often does.

_NINES = [10.0**digits - last for digits in range(3, 10) for last in (1, 0.1, 0.01, 0.001)]
_LIMITS = [2.0**bits - last for bits in (15, 16, 31, 32) for last in (0, 1)]
_CODES = np.array([*_NINES, *_LIMITS, 999.25, 3276.7, 3276.8, 6553.5])
_HUGE = 1e20  # Such as 9.9e37 from an instrument, or the largest 32-bit float.
_TAIL = 0.15  # The share of the values, at each end, that may be spikes.
_APART, _FAR_APART = 1.5, 100.0  # The least and the most that a gap must be, in ranges.
_FEWEST, _MOST_INPUTS = 30, 20
MISFIT = 2.0  # In deviations of a linear model's usual error.


def runs(flags: Flags) -> tuple[Ints, Ints]:
    """Give where each run of true flags starts, and where it stops."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def ends(signal: Floats) -> tuple[float, float]:
    """Give the lowest and the highest value, or NaN if there is none."""
    low, high = (end.reduce(signal, initial=np.nan) for end in (np.fmin, np.fmax))
    return float(low), float(high)


def is_code(values: Floats) -> Flags:
    """Mark the numbers that loggers write for a failed reading, such as -9999 and 32767."""
    size = np.abs(values)
    return np.isin(size, _CODES) | (size >= _HUGE)


def codes(signal: Floats) -> Flags:
    """Mark the codes that lie far from all other values, however many there are."""
    found = np.zeros(len(signal), bool)
    low, high = ends(signal)
    if not (low <= -90 or high >= 999):
        return found
    coded, huge = is_code(signal), np.abs(signal) >= _HUGE
    if len(np.unique(signal[huge])) > 3:
        coded &= ~huge
    rest = signal[~coded & ~np.isnan(signal)]
    if not len(rest):
        return found
    if (least := rest.min()) <= -90 and least % 1 == 0 and (rest == least).sum() > 2:
        # Some logs have a code of their own, such as -200.
        others = rest[rest != least]
        if varied(others) and (others.min() >= 0 or others.min() - least > 2 * np.ptp(others)):
            found, rest = signal == least, others
    low, high, values = rest.min(), rest.max(), signal[coded]
    # A signal that saturates at a code comes close to it, if it takes many values.
    span = (high - low or abs(high)) / (4 if varied(rest, 100) else 1)
    far = (values < low - span) | (values > high + span) | ((values < 0) & (low >= 0))
    # A step from one level to 999 is a step, and values that grow without bound are no code.
    far &= (low < high) | (np.abs(values) >= 9999) | (values < 0)
    found[coded] = far & ((np.abs(values) < _HUGE) | (np.abs(values) > 1e6 * max(-low, high)))
    return found


def apart(signal: Floats, *, ordered: bool = True) -> Flags:
    """Mark the values that a wide gap parts from the rest: a few, or one that repeats exactly.

    The gap must exceed the range of the rest, and the more so the longer its tails are.
    """
    if _is_compact(signal) or len(values := np.sort(signal[~np.isnan(signal)])) < _FEWEST:
        return np.zeros(len(signal), bool)
    if (top := _top_of_bulk(values, ordered)) < np.inf:
        values = values[values <= top]
    return (signal > top) | (signal < -_top_of_bulk(-values[::-1], ordered))


def _is_compact(signal: Floats) -> bool:
    """Tell from a sample, which spares sorting, that the range has no room for a wide gap."""
    (low, high), sample = ends(signal), signal[:: len(signal) // 5000 + 1]
    if len(sample := sample[(sample > low) & (sample < high)]) < 1000:
        return False
    inner, outer = np.quantile(sample, [_TAIL + 0.02, 0.98 - _TAIL])
    return bool(np.diff(np.sort(sample), prepend=low, append=high).max() < _APART * (outer - inner))


def _top_of_bulk(values: Floats, ordered: bool) -> float:
    """Give the last of the sorted `values` before a gap that sets the higher ones apart."""
    count = int(np.searchsorted(values, values[-1]))  # Without the highest, however often it comes.
    first = int((1 - _TAIL) * count) - 1
    if count < _FEWEST:
        return np.inf
    bulk = values[:count]
    # The other end may hold a run of one far value too.
    if np.ptp(rest := bulk[min(np.searchsorted(bulk, bulk[0], "right"), count - _FEWEST) :]):
        bulk = rest
    low, inner, outer = np.quantile(bulk, [0.05, _TAIL, 1 - _TAIL])
    tail = values[first : count + 1]
    ranges = tail[:-1] - low
    with np.errstate(all="ignore"):
        needed = np.clip((ranges / (outer - inner) / 2) ** 2, 1, _FAR_APART / _APART) * _APART
        wide = (np.diff(tail) > (needed if ordered else _FAR_APART) * ranges) & (ranges > 0)
    return float(tail[wide.argmax()]) if wide.any() else np.inf


def leaps(signal: Floats) -> list[tuple[int, int]]:
    """Give the start and stop of each short run that a smooth signal jumps to and back from."""
    steps, rows = np.diff(signal), np.arange(1, len(signal) - 2, len(signal) // 5000 + 1)
    # A step that is undone at once is a spike's, and must not raise the limit for the others.
    sample = np.minimum(np.abs(steps[rows]), 4 * np.abs(signal[rows + 2] - signal[rows - 1]))
    if len(sample := sample[~np.isnan(sample)]) < _FEWEST:
        return []
    bulk = np.nanquantile(signal[:: len(signal) // 5000 + 1], [_TAIL, 1 - _TAIL])
    if np.median(sample) > np.ptp(bulk) / 4:
        return []  # It leaps all the time.
    limit = max(3.5 * np.quantile(sample, 0.95), np.ptp(bulk) / 2)
    if (moved := sample[sample > 0]).size:
        limit = max(limit, 3.5 * moved.min())  # A coarse sensor flickers by its last digit.
    found = [(0, 0)]
    for start, stop in pairwise(np.flatnonzero((steps > limit) | (steps < -limit)) + 1):
        if (
            stop - start <= SHORT
            and start != found[-1][1]  # What lies between two spikes is none.
            and abs(signal[stop] - signal[start - 1]) < abs(steps[start - 1]) / 2
            and np.abs(signal[start:stop] - signal[start - 1]).min() > limit
        ):
            found.append((int(start), int(stop)))
    return found[1:]


def dropouts(signal: Floats) -> Flags:
    """Mark the zeros of a signal that only ever gets there and back by an unusual jump."""
    zero: Flags = signal == 0
    if not 0 < np.count_nonzero(zero) < len(signal) / 4:
        return zero & False
    rest = np.where(zero, np.nan, signal)
    levels = np.unique(np.abs(rest[~np.isnan(rest)]))
    if len(levels) < _FEWEST or levels[0] < 5 * np.diff(levels).min():
        return zero & False  # Zero is just one of its levels.
    starts, stops = runs(zero)
    edges = np.abs(np.pad(signal, 1, constant_values=np.nan))
    jumps = np.minimum(edges[starts], edges[stops + 1]) + levels[0]
    abrupt = jumps > 1.5 * _inner(np.abs(np.diff(rest)), 0.05)[1]
    abrupt &= abrupt.mean() > 0.7
    return _within(len(zero), starts[abrupt], stops[abrupt])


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
    found = _within(len(found), starts[~caused], stops[~caused])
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


def _within(count: int, starts: Ints, stops: Ints) -> Flags:
    """Mark the rows of some runs, among `count` rows: the inverse of `runs`."""
    edges = np.bincount(starts, minlength=count + 1) - np.bincount(stops, minlength=count + 1)
    return np.cumsum(edges[:-1]) > 0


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
    if _may_repeat(signal) and (far := apart(signal)).mean() < 1 / 3:
        for start, stop in zip(*runs(far), strict=True):
            suspect[start:stop] |= stop - start > SHORT and not np.ptp(signal[start:stop])
    if not suspect.any():
        return suspect
    found, bridged, near = suspect & False, inputs.copy(), _after(suspect, SHORT + 3)
    bridged[row] = pd.Series(signal).mask(suspect).interpolate(limit_direction="both")
    for output in outputs:
        taken, spared = (np.abs(misfits(each, output, near)) for each in (inputs, bridged))
        low, high = _inner(output[~near], 0)
        for start, stop in zip(*runs(suspect), strict=True):
            after = slice(start, stop + SHORT)
            least, most = _inner(output[after])
            usual = low < (least + most) / 2 < high
            belied = _inner(taken[after])[1] > max(2 * _inner(spared[after])[1], 2 * MISFIT)
            found[start:stop] |= usual and belied
    return found


def _after(flags: Flags, reach: int) -> Flags:
    """Mark the rows that are flagged, or less than `reach` rows after one that is."""
    return np.convolve(flags, np.ones(reach))[: len(flags)] > 0


def _inner(values: Floats, share: float = 0.02) -> tuple[float, float]:
    """Give the range without a `share` of the values at each end, or NaN if there is none."""
    known = values[~np.isnan(values)]
    low, high = np.quantile(known if len(known) else [np.nan], [share, 1 - share])
    return low, high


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


def frozen(signal: Floats) -> list[Ints]:
    """Give the rows of each repeat of one value that is far longer than the signal's others."""
    if not _may_repeat(signal):
        return []
    missing = np.isnan(signal)
    values = signal[~missing] if missing.any() else signal
    starts, stops = runs(values[1:] == values[:-1])
    if not ((lengths := stops - starts + 1) > SHORT).any():
        return []
    every = np.append(lengths, np.ones(len(values) - lengths.sum(), int))
    if len(every) < _FEWEST or not (long := lengths - 1 >= SHORT * np.quantile(every, 0.95)).any():
        return []
    rows = np.flatnonzero(~missing)
    return [rows[a : b + 1] for a, b in zip(starts[long], stops[long], strict=True)]


def _may_repeat(signal: Floats) -> bool:
    """Tell from every fifth value, which is quick, whether one may last for over `SHORT` rows."""
    probe = signal[:: SHORT // 2].copy()  # gathered once, for three readings
    return bool((probe[1:] == probe[:-1]).any() or np.isnan(probe).any())


def side_of(value: float, extremes: tuple[float, float]) -> int:
    """Give 1 or -1 for a value at the top or the bottom of a range, and else 0."""
    low, high = extremes
    return int(value >= high - 0.01 * (high - low)) - int(value <= low + 0.01 * (high - low))


def is_noisy_around(signal: Floats, rows: Ints) -> bool:
    """Tell whether a signal stops dead at `rows`, though it goes up and down next to them."""
    before, after = signal[max(rows[0] - 1000, 0) : rows[0] + 1], signal[rows[-1] :][:1000]
    before, after = before[~np.isnan(before)][-21:], after[~np.isnan(after)][:21]
    steps = np.abs(np.diff(before))
    # One that comes to rest does so by ever smaller steps, down to its last digit.
    digit = max(1e-6 * np.ptp(np.append(before, after)), 1e-9 * abs(after[0]))
    abrupt = len(steps) > 2 and steps.min() > digit and steps[-3:].max() > 2.5 * steps.min()
    # Noise shows in the steps, or, on a slope, in how they change.
    parts = [np.diff(before), *(np.diff(part, 2) for part in [before, after] if abrupt)]
    turns = [np.count_nonzero(np.diff(np.sign(part[np.abs(part) > digit]))) for part in parts]
    return len(np.unique(before)) > 7 and bool(max(turns) >= 6)


def catches_up(signal: Floats, rows: Ints) -> bool:
    """Tell whether a moving signal stops in its stride at `rows`, and then jumps and moves on."""
    before = np.abs(np.diff(signal[max(rows[0] - SHORT, 0) : rows[0] + 1]))
    after = np.abs(np.diff(signal[rows[-1] :][: SHORT + 2]))
    if len(steps := np.append(before, after[1:])) < 2 * SHORT or not (steps > 0).all():
        return False
    stride = np.median(before) / 100 < before[-1] < 2 * before[:-1].max()
    return bool(stride and after[0] > 2 * np.median(steps))


def falls_silent(signal: Floats, rows: Ints) -> bool:
    """Tell from an input alone that its repeat on `rows` is a fault, and was not meant.

    A measurement's noise stops there, and comes back, or it catches up with the plant. Steps have
    other steps beside them, a test signal that pauses does so at a round number, and a forecast
    holds the last value to the end.
    """
    level, noisy = signal[rows[0]], is_noisy_around(signal, rows)
    resumes = noisy and is_noisy_around(signal[::-1], len(signal) - 1 - rows[::-1])
    if not level or not (resumes or (len(rows) > REACH and catches_up(signal, rows))):
        return False
    before = signal[max(rows[0] - REACH, 0) : rows[0]]
    digits = [len(f"{abs(value):.12g}") for value in [level, *before]]
    fine = np.nanmedian(np.abs(np.diff(before))) < np.ptp(ends(signal)) / 20
    return bool(digits[0] >= np.median(digits) - 1 or (fine and resumes))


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


def varied(values: Floats, fewest: int = 10) -> bool:
    """Tell whether there are more than a few different values."""
    return len(np.unique(values[:: len(values) // 5000 + 1])) > fewest
