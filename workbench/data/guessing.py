"""The inputs that a data set takes when none are named."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data.bad_values import apart, codes
from workbench.data.columns import column, listed, names_of, numbers
from workbench.data.units import name_and_unit

_ROW_NUMBER = r"(?i)unnamed: 0|column1|index|row|sample|id|no\.?|k|#"
_COUNTER = r"(?i)run|batch|lot|cycle|trial|test|experiment|count(er)?|id|no|nr|number|index|row"
_CLOCK = (
    r"(?i)t|.*time|.*stamp|clock|date|elapsed|epoch|unix|zeit|sec(ond)?s?|min(ute)?s?|hours?|days?"
)
_SETPOINT = r"(?i)sp|sv|r|set(point)?|stpt|soll(wert)?|ref(erence)?|target"
_MOST_ROWS = 20_000


def default_inputs(
    table: pd.DataFrame,
    outputs: Sequence[str],
    time: str | None,
    *,
    dynamic: bool,
    resampling: bool,
) -> tuple[list[str], list[str]]:
    """Name the numeric columns that can drive a model, with notes on those that cannot."""
    measured = {name: _sample(numbers(column(table, name))) for name in outputs}
    counts, causes, doubts = dict[str, int](), dict[str, str](), dict[str, str]()
    for name in names_of(table):
        if name in (*outputs, time) or (cells := column(table, name)).dtype.kind in "mM":
            continue
        values = numbers(cells)
        known = values[~missing] if (missing := np.isnan(values)).any() else values
        if 2 * len(known) <= cells.count() or (cells.dtype.kind == "O" and not np.ptp(known)):
            causes[name] = "not numeric"
        elif re.fullmatch(_ROW_NUMBER, name) and (np.diff(values) == 1).all():
            (causes if dynamic else doubts)[name] = "row numbers"
        else:
            counts[name] = len(known) - int(np.count_nonzero(codes(known)))
            if why := _counts(name, known, dynamic):
                doubts[name] = why
            for output, signal in measured.items():
                if why := _echoes(name, _sample(values), output, signal):
                    (causes if "copy" in why and _kin(name, output) else doubts)[name] = why
    # One sparse column, such as a second lab value, would leave hardly a row usable.
    needed = 0 if resampling else max(counts.values(), default=0) / 2
    sparse = "mostly missing" + "; if logged on change, give resample=" * dynamic
    causes |= {name: sparse for name, count in counts.items() if count < needed}
    if counts.keys() - causes.keys() - doubts.keys():  # Or else they are all there is to go by.
        causes = doubts | causes
    notes = [
        f"Not taken as inputs ({why}): {listed(n for n in causes if causes[n] == why)}."
        for why in dict.fromkeys(causes.values())
    ]
    return [n for n in names_of(table) if (n in counts or n in doubts) and n not in causes], notes


def _counts(name: str, values: Floats, dynamic: bool) -> str | None:
    """Say if a column only tells how far the log has come."""
    falls = np.count_nonzero(values[1:] < values[:-1])
    if falls > 0.05 * len(values) or not (
        rises := np.count_nonzero((steps := np.diff(values)) > 0)
    ):
        return None
    if _called(_COUNTER, name) and not falls and not (values % 1).any():
        return "a counter"
    if not dynamic:
        return None
    if (_called(_CLOCK, name) or _called(_COUNTER, name)) and rises > 5 * falls:
        return "a clock or a counter"
    counting = rises > 20 and (steps[steps > 0] == 1).all() and rises > 20 * falls
    return (
        "only rises, as a clock does"
        if counting or (not falls and rises > 0.9 * len(steps))
        else None
    )


def _echoes(name: str, values: Floats, output: str, measured: Floats) -> str | None:
    """Say if a column is the output again in some unit, or the setpoint that it is held to."""
    both = np.isfinite(values) & np.isfinite(measured)
    if both.sum() < 4:
        return None
    values, measured = values[both], measured[both]
    if _called(_SETPOINT, name):
        follows = np.sqrt(np.mean((values - measured) ** 2)) < 1.1 * max(
            values.std(), measured.std()
        )
        loop = _words(name)[:-1] and _words(name)[:-1] in (_words(output), _words(output)[:-1])
        if follows or loop or not np.ptp(values):
            return "a setpoint"
    if not np.ptp(values) or not np.ptp(measured):
        return None
    match = np.corrcoef(values, measured)[0, 1]
    if match**2 < 0.99:
        return None
    # Each in its own deviations: all that parts a true copy from the output is rounding.
    digits = sum(np.diff(np.unique(each)).min() / each.std() for each in (values, measured))
    rest = np.sqrt(max(1 - match**2, 0))
    steps = np.corrcoef(np.diff(values), np.diff(measured))[0, 1] if np.ptp(np.diff(values)) else 0
    exact = rest < digits / 2 + 1e-6 and len(np.unique(values)) > 10 and abs(steps) > 0.5
    return f"a copy of {output!r}" if exact or _kin(name, output) else None


def _sample(values: Floats) -> Floats:
    """Give the first rows, without the bad values that would hide a likeness."""
    values = np.where(codes(values[:_MOST_ROWS]), np.nan, values[:_MOST_ROWS])
    return np.where(apart(values), np.nan, values)


def _words(name: str) -> list[str]:
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+", name_and_unit(name)[0])


def _called(pattern: str, name: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in _words(name))


def _kin(name: str, output: str) -> bool:
    """Tell whether a name is the output's with a mark such as `_F` or `raw`, or in another unit."""
    own, words = _words(output), _words(name)
    marks = r"(?i)|[bcfk]|2|deg.*|pct|raw|pv|copy|filt.*|avg|mean|scaled|backup|column.*"
    return words[: len(own)] == own and bool(re.fullmatch(marks, "".join(words[len(own) :])))
