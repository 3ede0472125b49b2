"""Leaving bad values out of aligned signals, with notes that count them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.data import bad_values
from workbench.data.aligned import Aligned

CODE, SPIKE = "holds a code for a failed reading", "leaps far from its other values"
STUCK = "sticks at one value"

Faults = list[tuple[int, str, Flags]]  # A signal's row, what is wrong with it, and where.

_MISFIT = 2.0  # In deviations of a linear model's usual error.
_MOST_FITS = 50


def cleaned(aligned: Aligned, names: Sequence[str], trusted: Flags, *, dynamic: bool) -> Aligned:
    """Leave out the codes, spikes and stuck stretches, but for values that are `trusted`."""
    count = len(aligned.inputs)
    if all(bad_values.is_sound(s, output=row >= count) for row, s in enumerate(aligned.signals)):
        return aligned
    signals = aligned.signals.copy()
    faults: Faults = []
    for row, signal in enumerate(signals):
        _mark(faults, signal, row, CODE, bad_values.codes(signal) & ~trusted[row])
    faults += output_faults(signals, aligned, trusted, dynamic=dynamic)
    for row, signal in enumerate(signals[:count]):
        spikes = bad_values.input_spikes(signal, signals[count:], ordered=dynamic)
        _mark(faults, signal, row, SPIKE, spikes & ~trusted[row])
    dead = _flags(signals[0], [np.flatnonzero(at) for _, what, at in faults if what == STUCK])
    for row, signal in enumerate(signals[:count] if dynamic else ()):
        extremes = bad_values.ends(signal)
        held = [
            r for r in bad_values.frozen(signal) if not bad_values.side_of(signal[r[0]], extremes)
        ]
        suspect, stuck = _flags(signal, held), []
        for rows in sorted(held, key=len, reverse=True)[:_MOST_FITS]:
            # An input that is truly held still explains the outputs. A frozen link stops them too.
            errors = (
                bad_values.misfits(signals[:count], y, rows, suspect) for y in signals[count:]
            )
            if dead[rows].mean() > 0.9 or any(each.std() > _MISFIT for each in errors):
                stuck.append(rows)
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
    stretches = sorted(bad_values.frozen(output), key=len, reverse=True)
    if not stretches:
        return []
    suspect, extremes, stuck = _flags(output, stretches), bad_values.ends(output), []
    levels = Counter(output[rows[0]] for rows in stretches)
    for place, rows in enumerate(stretches):
        side = bad_values.side_of(output[rows[0]], extremes)
        first = rows[0] in bounds  # A run may start at rest, and wait out a dead time.
        long = len(rows) > bad_values.REACH * (4 if first else 1)
        noisy = not side and not first and bad_values.is_noisy_around(output, rows)
        if noisy and (not len(inputs) or np.ptp(inputs[:, rows[1:]], axis=1).any()):
            stuck.append(rows)
        elif place < _MOST_FITS and (noisy or (levels[output[rows[0]]] == 1 and long)):
            # The inputs tell whether it should have moved: at a limit, away from that.
            errors = bad_values.misfits(inputs, output, rows[first * bad_values.REACH :], suspect)
            off = np.sqrt(np.mean(errors**2)) if noisy else errors.std()
            if off > _MISFIT and (not side or np.quantile(side * errors, 0.75) > 3 * _MISFIT):
                stuck.append(rows)
    return stuck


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
