"""Leaving bad values out of aligned signals, with notes that count them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.data import bad_values, explaining
from workbench.data.aligned import Aligned
from workbench.data.bad_values import REACH, SHORT
from workbench.data.explaining import MISFIT, misfits, spread
from workbench.data.findings import row_name

CODE, SPIKE = "holds a code for a failed reading", "leaps far from its other values"
STUCK, DROPOUT = "sticks at one value", "reads one far value that the plant does not answer"


class Screening:
    """Signals in which each fault that is found turns to NaN, so that it hides no later one."""

    def __init__(
        self, aligned: Aligned, names: Sequence[str], trusted: Flags, *, dynamic: bool
    ) -> None:
        self._given, self._names, self._trusted, self._dynamic = aligned, names, trusted, dynamic
        self._marked = aligned
        self._notes: list[tuple[int, str]] = []
        self._frozen = np.zeros(aligned.signals.shape[1], bool)

    def mark(self, row: int, what: str, where: Flags) -> None:
        """Leave out values of one signal, unless they are trusted, and note `what` is wrong."""
        if not where.any() or not (where := where & ~self._trusted[row]).any():
            return
        if self._marked is self._given:
            self._marked = replace(self._given, signals=self._given.signals.copy())
        self._marked.signals[row, where] = np.nan
        self._frozen |= where & (what == STUCK and row >= len(self._given.inputs))
        name, first, count = self._names[row], int(where.argmax()), int(where.sum())
        note = (
            f"{name!r} {what} ({self._given.signals[row, first]:g} at row "
            f"{row_name(self._given.labels, first)}), so {count:,} row{'s' * (count > 1)} of "
            f"it {'are' if count > 1 else 'is'} left out. If the values are real, "
            f"give trust={name!r}."
        )
        self._notes.append((row, note))

    def check_input_codes(self) -> None:
        """Mark codes, but for a true step to one such as 999 or -100, which the plant answers."""
        for row, signal in reversed(list(enumerate(self._marked.inputs))):
            if (coded := bad_values.codes(signal) & ~self._trusted[row]).any() and self._dynamic:
                level = coded & ((signal == 999) | ~bad_values.is_code(signal))
                if explaining.answered(self._marked.inputs, row, level, self._marked.measured):
                    coded &= ~level
            self.mark(row, CODE, coded)

    def check_output_codes(self) -> None:
        """Mark the codes in each output."""
        for row, signal in enumerate(self._marked.measured, len(self._given.inputs)):
            self.mark(row, CODE, bad_values.codes(signal))

    def check_outputs(self) -> None:
        """Mark each output's spikes and stuck stretches."""
        bounds = self._given.bounds
        for row in range(len(self._given.inputs), len(self._names)):
            inputs, output = self._marked.inputs, self._marked.signals[row]
            spikes = explaining.output_spikes(output, inputs, bounds, ordered=self._dynamic)
            self.mark(row, SPIKE, spikes)
            if stuck := self._dynamic and _stuck(inputs, self._marked.signals[row], bounds):
                self.mark(row, STUCK, _flags(output, stuck))

    def check_input_spikes(self) -> None:
        """Mark each input's far values that no output answers."""
        for row in range(len(self._given.inputs)):
            inputs, outputs = self._marked.inputs, self._marked.measured
            spikes = explaining.input_spikes(inputs, row, outputs, ordered=self._dynamic)
            self.mark(row, SPIKE, spikes)

    def check_input_repeats(self, *, by_outputs: bool = True) -> None:
        """Mark where an input drops out or sticks. Without the outputs, few sticks show."""
        for row in range(len(self._given.inputs) if self._dynamic else 0):
            outputs = self._marked.measured[: None if by_outputs else 0]
            if len(outputs):
                self.mark(
                    row, DROPOUT, explaining.input_dropouts(self._marked.inputs, row, outputs)
                )
            if stuck := _stuck_input(inputs := self._marked.inputs, row, outputs, self._frozen):
                self.mark(row, STUCK, _flags(inputs[row], stuck))

    def result(self) -> Aligned:
        """Give bad outputs as NaN, and drop the rows of bad inputs, so that no lag crosses them."""
        if not self._notes:
            return self._given
        notes = [note for _, note in sorted(self._notes, key=lambda each: each[0])]
        usable = np.asarray(~np.isnan(self._marked.inputs).any(axis=0))
        return self._marked.noted(*notes).on(usable, dynamic=self._dynamic)


def cleaned(aligned: Aligned, names: Sequence[str], trusted: Flags, *, dynamic: bool) -> Aligned:
    """Leave out the codes, spikes and stuck stretches, but for values that are `trusted`."""
    screening = Screening(aligned, names, trusted, dynamic=dynamic)
    screening.check_output_codes()
    screening.check_input_codes()
    screening.check_outputs()
    screening.check_input_spikes()
    screening.check_input_repeats()
    return screening.result()


def _stuck_input(inputs: Floats, row: int, outputs: Floats, frozen: Flags) -> list[Ints]:
    """Give the stretches where an input is frozen, and neither saturated nor truly held."""
    if not (held := bad_values.frozen(signal := inputs[row])):
        return []
    extremes = bad_values.ends(signal)
    held = [rows for rows in held if not bad_values.side_of(signal[rows[0]], extremes)]
    errors = [misfits(inputs, output, _flags(signal, held)) for output in outputs if held]

    def is_stuck(rows: Ints) -> bool:
        # An input that is truly held still explains the outputs. A frozen link stops them too.
        off = bad_values.ends(np.array([spread(each[rows]) for each in errors]))[1]
        if frozen[rows].mean() > 0.9 or off > MISFIT:
            return True
        return bool(np.isnan(off)) and bad_values.falls_silent(signal, rows)

    return list(filter(is_stuck, held))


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
        side *= bool(level in extremes or (output == level).sum() > len(rows))  # A limit recurs.
        if _rests(rows, moves) or (not level and (side or dead_zone)):
            continue
        first = rows[0] in bounds  # A run may start at rest, and wait out a dead time.
        long = len(rows) > REACH * (4 if first else 1) or bad_values.catches_up(output, rows)
        noisy = not side and not first and bad_values.is_noisy_around(output, rows)
        # Noise that the inputs bring may stop with them.
        before, until = np.searchsorted(moves, [rows[0] - 2 * SHORT, rows[0]])
        if noisy and (until - before < SHORT / 2 or np.ptp(inputs[:, rows[1:]], axis=1).any()):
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


def _flags(signal: Floats, stretches: Sequence[Ints]) -> Flags:
    flags = np.zeros(len(signal), bool)
    for rows in stretches:
        flags[rows] = True
    return flags
