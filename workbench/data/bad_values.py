"""Values that no plant gave: codes for a failed reading, spikes, and a sensor that sticks.

Each function looks at one signal in time order, in which NaN is a value that is missing.
"""

from itertools import pairwise

import numpy as np

from workbench.arrays import Flags, Floats, Ints

SHORT = 10  # The most rows of a spike.
REACH = 30  # The rows within which an output answers an input, or 4 times that if it often does.

_NINES = [10.0**digits - last for digits in range(3, 10) for last in (1, 0.1, 0.01, 0.001)]
_LIMITS = [2.0**bits - last for bits in (15, 16, 31, 32) for last in (0, 1)]
_CODES = np.array([*_NINES, *_LIMITS, 999.25, 3276.7, 3276.8, 6553.5])
_HUGE = 1e20  # Such as 9.9e37 from an instrument, or the largest 32-bit float.
_TAIL = 0.15  # The share of the values, at each end, that may be spikes.
_APART, _FAR_APART = 1.5, 100.0  # The least and the most that a gap must be, in ranges.
_FEWEST = 30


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
    abrupt = jumps > 1.5 * inner_range(np.abs(np.diff(rest)), 0.05)[1]
    abrupt &= abrupt.mean() > 0.7
    return within(len(zero), starts[abrupt], stops[abrupt])


def within(count: int, starts: Ints, stops: Ints) -> Flags:
    """Mark the rows of some runs, among `count` rows: the inverse of `runs`."""
    edges = np.bincount(starts, minlength=count + 1) - np.bincount(stops, minlength=count + 1)
    return np.cumsum(edges[:-1]) > 0


def inner_range(values: Floats, share: float = 0.02) -> tuple[float, float]:
    """Give the range without a `share` of the values at each end, or NaN if there is none."""
    known = values[~np.isnan(values)]
    low, high = np.quantile(known if len(known) else [np.nan], [share, 1 - share])
    return low, high


def frozen(signal: Floats) -> list[Ints]:
    """Give the rows of each repeat of one value that is far longer than the signal's others."""
    if not may_repeat(signal):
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


def may_repeat(signal: Floats) -> bool:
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


def varied(values: Floats, fewest: int = 10) -> bool:
    """Tell whether there are more than a few different values."""
    return len(np.unique(values[:: len(values) // 5000 + 1])) > fewest
