"""Giving columns of text their types: numbers, time stamps, or still text."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data.numerals import STATUS, decimal_marks, is_value, readings, states, to_numbers
from workbench.data.reading.grid import Grid
from workbench.data.stamps import as_stamps

_SUMMARY = re.compile(
    r"(?i)(grand )?(totals?|sum(me)?|average|avg|mean|median|min(imum)?|max(imum)?|count"
    r"|std?\.? ?(dev\w*)?)\W*"
)
_SAMPLE = 200


def typed(
    grid: Grid, decimal: str | None, dayfirst: bool | None, missing: Sequence[float]
) -> pd.DataFrame:
    """Give the finished table, with its units, status words and notes in `attrs`."""
    table, notes = _without_footer(grid.cells)
    texts = {name: cells for name, cells in table.items() if cells.dtype == "str"}
    samples = {str(name): _sample(cells) for name, cells in texts.items()}
    numeric = {name: cells for name, cells in samples.items() if _are_numbers(cells)}
    marks = decimal_marks(numeric, decimal, either=grid.semicolons, others=grid.converted)
    units = table.attrs.get("units", {}) | grid.units
    status = defaultdict(dict, table.attrs.get("status", {}))
    columns, stamps = {}, {}
    for label, cells in table.items():
        name = str(label)
        if name in texts and (values := _values(cells, marks.get(name))) is not None:
            status[name] |= cells[np.isnan(values)].value_counts(sort=False).to_dict()
            cells = pd.Series(values, table.index, copy=False)
            if any(cell.endswith("%") for cell in samples[name]):
                units.setdefault(name, "%")
        for code in missing if cells.dtype.kind in "fi" else ():
            if count := int((cells == code).sum()):
                status[name][f"{code:g}"], cells = count, cells.mask(cells == code)
        columns[name] = cells
        if (found := as_stamps(cells, name, units, dayfirst)) is not None:
            stamps[name] = found
    clock = _date_and_time(stamps)
    result = pd.DataFrame(columns if clock is not None else columns | stamps, copy=False)
    if clock is not None:
        result.index = clock
    notes = [*table.attrs.get("notes", []), *grid.notes, *notes]
    facts = {"units": units, "status": {n: w for n, w in status.items() if w}, "notes": notes}
    result.attrs = table.attrs | {key: fact for key, fact in facts.items() if fact}
    return result


def _values(text: pd.Series, mark: str | None) -> Floats | None:
    """Read numbers with the decimal `mark`, or if there is none, two states that both occur."""
    if mark:
        return to_numbers(text, mark)
    switched = states(text)
    return switched if switched is not None and {0, 1} <= set(np.unique(switched)) else None


def _sample(cells: pd.Series) -> list[str]:
    filled = cells.dropna()
    places = np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE)).astype(int)
    sample: list[str] = filled.iloc[places].tolist()
    # A few status words may crowd out the numbers of a seldom measured column.
    return sample if len(set(sample)) > 10 else sample + filled.unique()[:_SAMPLE].tolist()


def _are_numbers(sample: list[str]) -> bool:
    """Tell a numeric column, even one that is mostly status words, from one of text."""
    numbers = [cell for cell in sample if readings(cell)]
    words = [cell for cell in sample if not readings(cell) and not STATUS.fullmatch(cell)]
    return len(numbers) >= len(words) or len(set(numbers)) > len(set(words))


def _without_footer(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop the totals and remarks below the data."""
    tail = [[str(c) for c in row if not pd.isna(c)] for row in table.tail(30).to_numpy(object)]
    footer = []
    while len(tail) > 1 and tail[-1]:
        row = tail.pop()
        label = next((cell for cell in row if _SUMMARY.fullmatch(cell)), None)
        remark = not (is_value(row[0]) or STATUS.fullmatch(row[0])) and len(row) == 1
        # A label that rows above also carry, such as the mode `max`, is data.
        if not (remark or label) or any((label or row[0]) in other for other in tail):
            break
        footer.append(label or row[0])
    notes = [f"The row {label[:40]!r} below the data was left out." for label in footer[::-1]]
    return table.iloc[: len(table) - len(footer)], notes


def _date_and_time(stamps: dict[str, pd.Series]) -> pd.DatetimeIndex | None:
    """Join a column of dates and a column of times of day, if the table has just those."""
    dates = [cells for cells in stamps.values() if cells.dtype.kind == "M"]
    times = [cells for cells in stamps.values() if cells.dtype.kind == "m"]
    if len(dates) != 1 or not times or (dates[0] > dates[0].dt.normalize()).any():
        return None
    # Reports often give the date only where it changes.
    return pd.DatetimeIndex(dates[0].ffill() + times[0]).rename(None)
