"""A historian's layouts, turned into a table with one clock and a column for each tag."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Flags
from workbench.data.columns import listed, names_of
from workbench.data.units import name_and_unit

_TAG = (
    r"(?i)(tag|signal|variable|sensor|point|item|channel|param(eter)?|metric)"
    r"[ _]?(name|id|index|path)?|name"
)
_VALUE = r"(?i)(.*[ _.])?v?(value|val|(mess)?wert|valeur|valor|reading|measurement)"
_QUALITY = (
    r"(?i)(?:(.*?)[ _.:-]*)(quality|qualität|status)(?:[ _]?(?:code|flag))?( \(column \d+\))?"
)
_UNIT = r"(?i)(eng(ineering)?[ _.]?)?units?|uom|einheit"
_TIME = r"(?i)(.*[ _.])?(time(stamp)?|zeit|t)([ _.(\[].*)?"
_SPAN = r"(?i).*(start|begin|end\b|finish|stop).*"
_GOOD = r"(?i)good.*|ok|gut|(19[2-9]|2[01]\d)(\.0)?"  # 192 to 219 are OPC's codes for good.


def widened(table: pd.DataFrame, written: pd.DataFrame | None = None) -> pd.DataFrame:
    """Give each tag a column on one clock, without its values of bad quality.

    A table that has that form is returned itself. `written` has the cells before they were typed.
    """
    if not table.columns.is_unique or not all(isinstance(name, str) for name in table.columns):
        return table
    if roles := stacked_roles(table):
        return _unstacked(table, table if written is None else written, *roles)
    table = _without_bad_quality(table)
    if not (tags := _own_clocks(table)):
        return table
    note = "Each tag has its own clock, so the values were matched by time, not by row."
    return _on_one_clock(tags, "Time", table, note)


def by_tag(
    table: pd.DataFrame, names: Iterable[str], time: str | None, *, dynamic: bool
) -> pd.DataFrame:
    """Widen a table if it lacks a named column, or has several clocks and `time` names none."""
    headings = names_of(table)
    clocks = (
        dynamic and time not in headings and sum(dtype.kind in "mM" for dtype in table.dtypes) > 1
    )
    return widened(table) if clocks or not set(names) <= set(headings) else table


def stacked_roles(table: pd.DataFrame) -> tuple[pd.Series, str, str] | None:
    """Give the clock, and the columns of tags and of values, if a row holds one tag's value."""
    names, clocks = names_of(table), _clocks(table) if 1 < table.shape[1] < 12 else {}
    if not clocks and isinstance(table.index, pd.DatetimeIndex):
        clocks = {"": table.index.to_series(index=table.index, name="Time")}
    if not clocks or table.shape[1] >= 12:
        return None
    clock, table = next(iter(clocks.values())), table.set_axis(names, axis=1)
    rest = [n for n in names if n not in clocks and not re.fullmatch(_QUALITY, n)]
    numeric = [name for name in rest if table[name].dtype.kind in "fiub"]
    tags = [name for name in rest if re.fullmatch(_TAG, name.strip())]
    tags.sort(key=numeric.__contains__)
    values = [name for name in rest if re.fullmatch(_VALUE, name.strip())]
    others = [name for name in numeric if name not in tags]
    values = values if len(set(others) - set(values)) < 1 or tags else []
    if len(values := values or others) != 1:
        return None
    if any((table[n] % 1 > 0).any() and table[n].nunique() > 50 for n in others if n != values[0]):
        return None  # Another signal has a column of its own.
    words = [name for name in rest if name not in (*numeric, *values)]
    for tag in tags or words:
        labels = table[tag]
        if tag in values or not 1 < labels.nunique() <= len(table) / 2:
            continue
        # Without a telling name, tags are words that take turns at the same times.
        shared = clock.duplicated().mean() > 0.4
        turns = (labels != labels.shift()).mean() > 0.5 or re.fullmatch(_VALUE, values[0])
        # A numeric `signal` or `sensor` is a signal, and not the number of one.
        named = bool(tags and (tag not in numeric or re.search(r"(?i)(id|index)\s*$", tag)))
        if named and not clock.duplicated().any():
            # Labels that follow one another in time are batches or products.
            ordered = labels.iloc[np.argsort(clock.to_numpy())].dropna()
            named = (ordered != ordered.shift()).sum() > labels.nunique()
        if named or (shared and turns and (tag not in numeric or re.match("(?i)tag|chan", tag))):
            return clock, tag, values[0]
    return None


def _unstacked(
    table: pd.DataFrame, written: pd.DataFrame, clock: pd.Series, tag: str, value: str
) -> pd.DataFrame:
    if table[tag].nunique() > limits.COLUMNS:
        raise ValueError(f"It has more tags than the limit of {limits.COLUMNS:,}; use a part.")
    cells = written[value].iloc[: len(table)].set_axis(table.index)
    rated = [table[name] for name in table.columns if re.fullmatch(_QUALITY, name)]
    unit = next((table[name] for name in table.columns if re.fullmatch(_UNIT, name)), None)
    bad = _bad(rated[0]) if rated else np.zeros(len(table), bool)
    tags, units, status, cells = {}, {}, {}, cells.mask(bad)
    for label, rows in table.groupby(_spellings(table[tag]).array, sort=False).indices.items():
        name = str(label)
        tags[name] = clock.iloc[rows], cells.iloc[rows]
        if count := int(bad[rows].sum()):
            status[name] = {"bad quality": count}
        if unit is not None and len(stated := unit.iloc[rows].dropna().unique()):
            if len(stated) > 1:
                raise ValueError(f"The tag {name!r} changes its unit: {listed(map(str, stated))}.")
            units[name] = str(stated[0])
    note = f"Each row held one tag's value, so each {tag!r} was given a column."
    spare = [n for n in table if n not in (tag, value, clock.name) and table[n].dtype.kind in "fi"]
    if spare := [str(name) for name in spare if not re.fullmatch(_QUALITY, str(name))]:
        note += f" Not read: {listed(spare)}."
    wide = _on_one_clock(tags, str(clock.name), table, note)
    wide.attrs |= {"units": wide.attrs["units"] | units, "status": status}
    return wide


def _spellings(labels: pd.Series) -> pd.Series:
    """Give labels as text, in which those that only look alike, as é does in two codes, are one."""
    names, first = {}, dict[str, str]()
    for label in labels.value_counts().index:
        text = str(label).removesuffix(".0") if isinstance(label, float) else str(label).strip()
        names[label] = first.setdefault(unicodedata.normalize("NFKC", text), text)
    return labels.map(names).astype("str")


def _on_one_clock(
    tags: dict[str, tuple[pd.Series, pd.Series]], time: str, table: pd.DataFrame, note: str
) -> pd.DataFrame:
    columns = {}
    for name, (clock, cells) in tags.items():
        timed = clock.notna().to_numpy()
        # The second time that a stamp comes, as in autumn, it is another row.
        keys = [clock[timed], clock[timed].groupby(clock[timed].to_numpy()).cumcount()]
        columns[name] = cells[timed].set_axis(pd.MultiIndex.from_arrays(keys, names=[None, None]))
    times = pd.concat([clock for clock, _ in tags.values()]).nunique()
    if times * len(columns) > limits.FILE_BYTES / 8:
        raise ValueError(
            f"Its {len(columns):,} tags at {times:,} different times pass the limit of "
            f"{limits.FILE_BYTES:,} bytes as a table; export fewer tags."
        )
    wide = pd.concat(columns, axis=1, sort=False)
    if len(wide) > len(next(iter(columns.values()))):
        wide = wide.sort_index()
    wide = wide.droplevel(1).reset_index(names=f"{time} (clock)" if time in wide else time)
    units = {name: unit for name, unit in table.attrs.get("units", {}).items() if name in wide}
    wide.attrs = table.attrs | {"units": units, "notes": [*table.attrs.get("notes", []), note]}
    return wide


def _clocks(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Give the columns of stamps, and those of rising numbers that are called time."""
    return {
        str(name): cells
        for name, cells in table.items()
        if cells.dtype.kind in "mM"
        or (
            cells.dtype.kind in "fi"
            and re.fullmatch(_TIME, str(name))
            and (cells.diff() < 0).mean() < 0.05
            and cells.nunique() > 9
        )
    }


def _own_clocks(table: pd.DataFrame) -> dict[str, tuple[pd.Series, pd.Series]]:
    """Give each tag's times and values, if clocks that differ each stand beside their tags."""
    names, clocks = names_of(table), _clocks(table)
    if len(clocks) < 2 or any(re.fullmatch(_SPAN, name) for name in clocks):
        return {}
    if after := names[-1] in clocks and names[0] not in clocks:
        names.reverse()
    tags: dict[str, tuple[pd.Series, pd.Series]] = {}
    clock = clocks[next(name for name in names if name in clocks)]
    for before, name in pairwise(["", *names, ""]):
        if before in clocks and name in ("", *clocks):
            if not name or (clock.dtype.kind, clocks[name].dtype.kind) != ("M", "m"):
                return {}
            clock = clock + clocks[name]  # A date, and then a time of day.
        elif name in clocks:
            clock = clocks[name]
        elif name:
            tags[name] = clock, table[name]
    tags = dict(reversed(tags.items())) if after else tags
    times = [clock for clock, _ in tags.values()]
    if times and all(clock.dtype.kind in "fi" for clock in times):
        # A batch time or a residence time is a signal: it restarts, or covers other numbers.
        spans = np.array([(clock.min(), clock.max()) for clock in times])
        together = spans[:, 1].min() - spans[:, 0].max() > np.ptp(spans) / 2
        rising = {clock.dropna().is_monotonic_increasing for clock in times}
        if len(rising) > 1 or not (together or any(clock.hasnans for clock in times)):
            return {}
    alike = {(clock.dtype.kind, getattr(clock.dtype, "tz", None)) for clock in times}
    scales = {name_and_unit(str(clock.name))[1] for clock in times}
    return tags if len(alike) == len(scales) == 1 and not all(map(times[0].equals, times)) else {}


def _without_bad_quality(table: pd.DataFrame) -> pd.DataFrame:
    """Apply each column of qualities to the tag that it names, or else to those before it."""
    names, start = names_of(table), 0
    for place, name in enumerate(names):
        if not (found := re.fullmatch(_QUALITY, name)) or table[name].nunique() > 12:
            continue
        usual = table[name].mode().astype("str")
        if not usual.str.fullmatch(r"(?i)good.*|192(\.0)?").any():
            continue
        signals = [n for n in names if n != name and n in table and table[n].dtype.kind in "fiub"]
        rated = [n for n in signals if n == found[1] or n in names[start:place]]
        rated = [n for n in rated if n.startswith(found[1]) and n not in _clocks(table[[n]])]
        if not (rated := [found[1]] if found[1] in rated else rated):
            continue
        bad, start = _bad(table[name]), place
        table = table.drop(columns=name).assign(**{n: table[n].mask(bad) for n in rated})
        status = table.attrs.setdefault("status", {})
        for each in rated if bad.any() else ():
            status[each] = status.get(each, {}) | {"bad quality": int(bad.sum())}
    return table


def _bad(qualities: pd.Series) -> Flags:
    """Mark the qualities that are not good. Among unknown codes, the most common one is good."""
    qualities = _spellings(qualities)
    counts = qualities.value_counts()
    good = [quality for quality in counts.index if re.fullmatch(_GOOD, str(quality))]
    return np.asarray(qualities.notna() & ~qualities.isin(good or counts.index[:1]))
