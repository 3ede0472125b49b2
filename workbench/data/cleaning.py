"""Leaving bad values out of aligned signals, with notes that count them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.data import bad_values
from workbench.data.aligned import Aligned
from workbench.data.bad_values import MISFIT, REACH, answered, misfits, spread

CODE, SPIKE = "holds a code for a failed reading", "leaps far from its other values"
STUCK = "sticks at one value"

Faults = list[tuple[int, str, Flags]]  # A signal's row, what is wrong with it, and where.


def cleaned(aligned: Aligned, names: Sequence[str], trusted: Flags, *, dynamic: bool) -> Aligned:
    """Leave out the codes, spikes and stuck stretches, but for values that are `trusted`."""
    count = len(aligned.inputs)
    if all(bad_values.is_sound(s, output=row >= count) for row, s in enumerate(aligned.signals)):
        return aligned
    signals = aligned.signals.copy()
    faults: Faults = []
    for row, signal in reversed(list(enumerate(signals))):
        coded = bad_values.codes(signal) & ~trusted[row]
        # An input may truly step to 999 or -100, and then the plant answers.
        level = coded & ((signal == 999) | ~bad_values.is_code(signal)) if coded.any() else coded
        if row < count and dynamic and answered(signals[:count], row, level, signals[count:]):
            coded &= ~level
        _mark(faults, signal, row, CODE, coded)
    faults += output_faults(signals, aligned, trusted, dynamic=dynamic)
    for row, signal in enumerate(signals[:count]):
        spikes = bad_values.input_spikes(signals[:count], row, signals[count:], ordered=dynamic)
        _mark(faults, signal, row, SPIKE, spikes & ~trusted[row])
    dead = _flags(signals[0], [np.flatnonzero(at) for _, what, at in faults if what == STUCK])
    for row, signal in enumerate(signals[:count] if dynamic else ()):
        extremes = bad_values.ends(signal)
        held = [
            r for r in bad_values.frozen(signal) if not bad_values.side_of(signal[r[0]], extremes)
        ]
        errors = [
            misfits(signals[:count], y, _flags(signal, held)) for y in signals[count:] if held
        ]
        # An input that is truly held still explains the outputs. A frozen link stops them too.
        stuck = [
            rows
            for rows in held
            if dead[rows].mean() > 0.9 or any(spread(each[rows]) > MISFIT for each in errors)
        ]
        _mark(faults, signal, row, STUCK, _flags(signal, stuck) & ~trusted[row])
    return without(aligned, names, faults, dynamic=dynamic)


def output_faults(signals: Floats, aligned: Aligned, trusted: Flags, *, dynamic: bool) -> Faults:
    """Find the outputs' spikes and stuck stretches, and set them to NaN in `signals`, a copy."""
    inputs, bounds = len(aligned.inputs), aligned.bounds
    faults: Faults = []
    for row, signal in enumerate(signals[inputs:], inputs):
        spikes = bad_values.output_spikes(signal, signals[:inputs], bounds, ordered=dynamic)
        _mark(faults, signal, row, SPIKE, spikes & ~trusted[row])
        if stuck := dynamic and _stuck(signals[:inputs], signal, bounds):
            _mark(faults, signal, row, STUCK, _flags(signal, stuck) & ~trusted[row])
    return faults


def _stuck(inputs: Floats, output: Floats, bounds: Ints) -> list[Ints]:
    """Give the stretches where an output is frozen, and neither at rest nor saturated."""
    if not (stretches := bad_values.frozen(output)):
        return []
    extremes, stuck = bad_values.ends(output), []
    levels = Counter(output[rows[0]] for rows in stretches)
    misfit = misfits(inputs, output, _flags(output, stretches))
    moves = np.flatnonzero(np.diff(inputs).any(axis=0)) + 1
    dead_zone = len(bad_values.runs(output == 0)[0]) > 2
    for rows in stretches:
        level, side = output[rows[0]], bad_values.side_of(output[rows[0]], extremes)
        if _rests(rows, moves) or (dead_zone and not side and not level):
            continue
        first = rows[0] in bounds  # A run may start at rest, and wait out a dead time.
        long = len(rows) > REACH * (4 if first else 1)
        noisy = not side and not first and bad_values.is_noisy_around(output, rows)
        if noisy and (not len(inputs) or np.ptp(inputs[:, rows[1:]], axis=1).any()):
            stuck.append(rows)
        elif noisy or (levels[level] == 1 and long):
            # The inputs tell whether it should have moved: at a limit, away from that. The last
            # rows prove nothing, since a plant at rest takes some to answer.
            errors = misfit[rows[first * REACH :]]
            early = errors[: -min(len(rows) // 4, REACH)]
            if (off := spread(early)) >= 0 and noisy:
                off = np.hypot(off, np.nanmean(early))
            if off > MISFIT and (not side or np.nanquantile(side * errors, 0.75) > 3 * MISFIT):
                stuck.append(rows)
    return stuck


def _rests(rows: Ints, moves: Ints) -> bool:
    """Tell whether an output stops on `rows` as the inputs' `moves` do, but for a dead time."""
    place = int(np.searchsorted(moves, rows[0], "right"))
    if not 0 < place < len(moves):
        return False
    stopped, resumed = rows[0] - moves[place - 1], rows[-1] + 1 - moves[place]
    return bool(stopped > 0 and 0 <= resumed <= len(rows) / 4 and 0 <= stopped - resumed <= 3)


def without(aligned: Aligned, names: Sequence[str], faults: Faults, *, dynamic: bool) -> Aligned:
    """Set bad outputs to NaN, and drop the rows of bad inputs, so that no lag crosses them."""
    if not (faults := [fault for fault in faults if fault[2].any()]):
        return aligned
    signals, notes = aligned.signals.copy(), []
    for row, what, where in sorted(faults, key=lambda fault: fault[0]):
        first, count = int(where.argmax()), int(where.sum())
        notes.append(
            f"{names[row]!r} {what} ({aligned.signals[row, first]:g} at row "
            f"{aligned.labels[[first]].tolist()[0]}), so {count:,} row{'s' * (count > 1)} of it "
            f"{'are' if count > 1 else 'is'} left out. If the values are real, "
            f"give trust={names[row]!r}."
        )
        signals[row, where] = np.nan
    aligned = replace(aligned, signals=signals, notes=(*aligned.notes, *notes))
    return aligned.on(np.asarray(~np.isnan(aligned.inputs).any(axis=0)), dynamic=dynamic)


def _mark(faults: Faults, signal: Floats, row: int, what: str, where: Flags) -> None:
    if where.any():
        faults.append((row, what, where))
        signal[where] = np.nan


def _flags(signal: Floats, stretches: Sequence[Ints]) -> Flags:
    flags = np.zeros(len(signal), bool)
    for rows in stretches:
        flags[rows] = True
    return flags
