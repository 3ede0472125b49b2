"""Data for a model to run on: in the model's units, without bad values, and held to its ranges."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from workbench.arrays import Flags, Floats
from workbench.data import bad_values, spans
from workbench.data.aligned import Aligned, Tables, align, experiments
from workbench.data.cleaning import CODE, SPIKE, Screening
from workbench.data.columns import column, names_of, numbers, spelling, status_text
from workbench.data.historian import by_tag
from workbench.data.units import conversion, name_and_unit, unit_of

Ranges = Mapping[str, tuple[float, float]]


class DataWarning(UserWarning):
    """The data that a model ran on was converted, had bad values, or lay far outside its range."""


def align_new(
    tables: Tables,
    inputs: Sequence[str],
    outputs: str | Sequence[str],
    *,
    dynamic: bool,
    time: str | None = None,
    uneven: bool = False,
    units: Mapping[str, str],
    ranges: Ranges,
    trust: spans.Trust = False,
    scored: bool = True,
) -> Aligned:
    """Do as `align` for a model that knows the `units` and `ranges` of its training data.

    Unless the outputs are to be `scored`, each is judged by its own value alone and tells nothing
    of the inputs, so that no later one can change a free run.
    """
    names = [*inputs, *([outputs] if isinstance(outputs, str) else outputs)]
    given, notes = experiments(tables), list[str]()
    frames = [by_tag(frame, names[: len(inputs)], time, dynamic=dynamic) for frame in given]
    frames = [_in_units(frame, names, units, notes) for frame in frames]
    if any(new is not old for new, old in zip(frames, given, strict=True)):
        tables = frames[0] if isinstance(tables, pd.DataFrame) and not frames[1:] else frames
    aligned = align(tables, inputs, outputs, dynamic=dynamic, time=time, uneven=uneven)
    told = len(aligned.notes)
    aligned = aligned.noted(*dict.fromkeys(notes))
    trusted = aligned.usable(spans.trusted(trust, frames, time, names))

    screening = Screening(aligned, names, trusted, dynamic=dynamic)
    for row, (name, signal) in enumerate(zip(names, aligned.signals, strict=True)):
        known, alone = ranges.get(name), row >= len(inputs)
        faults = _faults(signal, aligned.extremes[row], known, alone=alone, ordered=dynamic)
        for what, where in faults.items():
            screening.mark(row, what, where)
    if scored:
        screening.check_output_codes()
        screening.check_outputs()
    screening.check_input_repeats(by_outputs=scored)
    clean = screening.result()
    near, far = _outside(clean, names, ranges)
    for note in [*clean.notes[told:], *far]:
        warnings.warn(note, DataWarning, stacklevel=5)
    return clean.noted(*far, *near)


def adapted(
    aligned: Aligned,
    names: Sequence[str],
    given: Mapping[str, str],
    units: Mapping[str, str],
    ranges: Ranges,
) -> Aligned:
    """Bring a data set's signals from their `given` units to a model's, and note its ranges."""
    for row, name in enumerate(names):
        unit, wanted = unit_of(name, given), unit_of(name, units)
        if (change := conversion(name, unit, wanted)) != (1, 0):
            signals = aligned.signals.copy()
            signals[row] = signals[row] * change[0] + change[1]
            warnings.warn(note := _converted(name, unit, wanted), DataWarning, stacklevel=5)
            aligned = replace(aligned, signals=signals).noted(note)
    near, far = _outside(aligned, names, ranges)
    return aligned.noted(*far, *near)


def _in_units(
    table: pd.DataFrame, names: Sequence[str], units: Mapping[str, str], notes: list[str]
) -> pd.DataFrame:
    """Give the table with the model's names and units; a unit in a name may differ too."""
    headings, stated = names_of(table), table.attrs.get("units", {})
    changed = {}
    for name in names:
        if (heading := spelling(name, headings)) not in headings:
            stem = name_and_unit(name)[0]
            alike = [h for h in headings if name_and_unit(h)[0] == stem and h not in names]
            if len(alike) != 1:
                continue
            heading = alike[0]
        unit, wanted = unit_of(heading, stated), unit_of(name, units)
        factor, offset = conversion(name, unit, wanted)
        if (factor, offset) != (1, 0):
            values = numbers(cells := column(table, heading))
            status_text(cells, values, heading)
            # A code stays the number that it is known by.
            changed[name] = np.where(bad_values.codes(values), values, values * factor + offset)
            notes.append(_converted(heading, unit, wanted))
        elif heading != spelling(name, headings):
            changed[name] = column(table, heading).to_numpy()
    if changed:
        table = table.copy(deep=False)
        for name, values in changed.items():
            table[name] = values
    return table


def _converted(name: str, unit: str | None, wanted: str | None) -> str:
    return f"{name!r} was converted from {unit} to {wanted}, which the model works in."


def _faults(
    signal: Floats,
    extremes: tuple[float, float],
    known: tuple[float, float] | None,
    *,
    alone: bool,
    ordered: bool,
) -> dict[str, Flags]:
    """Find the codes, and unless each value is judged `alone` the spikes, beyond a known range."""
    low, high = extremes
    if known is None:
        if not (low <= -90 or high >= 999):
            return {}
        if alone:
            return {CODE: bad_values.is_code(signal) & (signal < 0) & (signal > -1e20)}
        return {CODE: bad_values.codes(signal)}
    span = known[1] - known[0]
    least, most = max(known[0] - span, -90 if known[0] >= 0 else -np.inf), known[1] + span
    if not (low < least or high > most):
        return {}
    beyond = (signal < least) | (signal > most)
    coded = beyond & bad_values.is_code(signal)
    if alone:
        return {CODE: coded}
    # A signal that sweeps through 999 on its way holds no code.
    rest = bad_values.ends(signal[~coded])
    coded &= ~((signal > rest[0]) & (signal < rest[1]) & bad_values.varied(signal[beyond]))
    coded |= beyond & bad_values.codes(signal)
    # No output tells a spike from a pulse here, so it takes a value that no plant would be given.
    # A few levels may be a test that was typed in.
    reach = span * (10 if bad_values.varied(signal[~beyond]) else 20)
    spikes = (signal < known[0] - reach) | (signal > known[1] + reach)
    spikes &= bad_values.apart(np.where(coded, np.nan, signal), ordered=ordered)
    for start, stop in zip(*bad_values.runs(spikes), strict=True):
        spikes[start:stop] = stop - start <= bad_values.SHORT
    return {CODE: coded, SPIKE: spikes}


def _outside(aligned: Aligned, names: Sequence[str], ranges: Ranges) -> tuple[list[str], list[str]]:
    """Count each input's rows outside its range: for inputs that stay near it, and the rest."""
    near: list[str] = []
    far: list[str] = []
    for name, signal, (least, most) in zip(names, aligned.inputs, aligned.extremes, strict=False):
        low, high = ranges.get(name, (-np.inf, np.inf))
        slack = 1e-9 * (high - low)  # A conversion rounds.
        if (excess := max(low - least, most - high)) > slack:
            count = np.count_nonzero((signal < low - slack) | (signal > high + slack))
            reach = least if low - least == excess else most
            (far if excess > (high - low) / 4 else near).append(
                f"{name!r} lies outside its training range of {low:g} to {high:g} on {count:,} "
                f"of {len(signal):,} rows, and reaches {reach:g}."
            )
    return near, far
