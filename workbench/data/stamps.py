"""Dates and times written as text, or as counts of days."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

DAY = 86_400.0

_USUAL_PERIODS = np.union1d(
    np.outer([1, 2, 2.5, 4, 5], 10.0 ** np.arange(-9, 3)),
    np.outer([1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 24, 30], [1, 60, 3600]),
)
_ZONE_HOURS = {
    **{"utc": 0, "gmt": 0, "bst": 1, "ist": 1, "wet": 0, "west": 1, "cet": 1, "cest": 2},
    **{"mez": 1, "mesz": 2, "eet": 2, "eest": 3, "ast": -4, "adt": -3, "est": -5, "edt": -4},
    **{"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "akst": -9, "akdt": -8},
    **{"acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)"
    rf"|\d\d?[-/. ]+{_MONTH}[-/, ]+\d{{2,4}}"
    rf"|(?:19|20)\d\d[01]\d[0-3]\d|{_MONTH}[-/ ]\d\d?[-/, ]+\d{{2,4}}"
    rf"|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = r"(?:(?:\d+:\d\d:\d\d|\d\d?\.\d\d\.\d\d)(?:[.,]\d+)?|\d+:\d\d(?:\.\d+)?)(?:\s?[ap]m)?"
_ZONE = r"\s?(?:z|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?|utc|mes?z|[a-z]{1,3}t)"
STAMP = rf"(?i:{_WEEKDAY}(?:{_DATE})(?:[t_, ]+{_TIME}(?:{_ZONE})?)?|{_TIME})"
_CLOCK_FACE = (
    r"^(?:[t_. ]*(?P<hour>\d+)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?(?P<fraction>\.\d+)?"
    r"\s?(?P<half>[ap]m)?\s?(?P<zone>[a-z]{0,4})"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?\s*$"
)

_PLAIN_ORDERS = ["%Y %m %d", "%Y%m%d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y"]
_DAY_FIRST = ["%d %m %Y", "%d %m %y"]
_MONTH_FIRST = ["%m %d %Y", "%m %d %y"]
_RARE_ORDER = "%y %m %d"


def as_stamps(
    cells: pd.Series, name: str, units: Collection[str], dayfirst: bool | None = None
) -> pd.Series | None:
    """Give a column as dates, or as durations if it has only times; None if it is something else.

    Stamps with an offset, or in several named zones, come back in UTC. A cell that is no stamp is
    missing. Numbers are no stamps in the columns that have `units`.
    """
    if cells.dtype.kind in "mM":
        return cells
    if cells.dtype.kind in "fiu":
        return None if name in units else _counted_stamps(cells, name)
    text = cells.astype("str")
    filled = text.dropna()
    sample = filled.iloc[:: len(filled) // 200 + 1].str.strip()
    stamped = sample[sample.str.fullmatch(STAMP)]
    if 2 * len(stamped) <= len(sample):
        return None
    if _are_times(stamped, name):
        return pd.Series(_durations(_clock_faces(pa.array(text))["seconds"]), text.index)
    for unit in ("us", "ns"):
        with suppress(pa.ArrowInvalid):
            pa.array(sample).cast(pa.timestamp(unit))  # A cast takes long to fail on every row.
            return pd.Series(pa.array(text).cast(pa.timestamp(unit)).to_pandas().array, text.index)
    return _spelt_stamps(text, name, dayfirst)


def usual_period(seconds: float) -> float | None:
    """Give the period that people choose, such as 0.25 or 900 s, within 1% of `seconds`, if any."""
    nearest = float(f"{_USUAL_PERIODS[np.abs(_USUAL_PERIODS - seconds).argmin()]:.6g}")
    return nearest if abs(nearest - seconds) <= 0.01 * nearest else None


def _counted_stamps(counts: pd.Series, name: str) -> pd.Series | None:
    """Read Excel's or MATLAB's day numbers, or Unix time in less than seconds, as dates."""
    pattern = (
        r"(?i)(.*[ _.])?(date(num)?|datum|(date[ _/]?)?time([ _]?stamp)?|zeit)( \(column \d+\))?|t"
    )
    if not re.fullmatch(pattern, name.strip()) or counts.head(1).lt(25_000).all():
        return None
    low, high = counts.quantile([0.01, 0.99])  # A stray stamp does not decide.
    for epoch in [25_569, 719_529]:  # The number of 1 January 1970.
        if epoch <= low and high < epoch + 50_000 and _are_days(counts, name):
            seconds = (counts - epoch) * DAY
            whole = (usual_period(_mean_step(seconds)) or 0.5) % 1 == 0
            return pd.to_datetime((seconds.round(0 if whole else 3) * 1e6).round(), unit="us")
    for scale in [1e3, 1e6, 1e9]:
        if low > 6e8 * scale and high < 4e9 * scale:
            return pd.to_datetime((counts * (1e6 / scale)).round(), unit="us", utc=True)
    return None


def _are_days(counts: pd.Series, name: str) -> bool:
    """Tell days from seconds of the same size, by which of the two makes the step a round one."""
    if re.search("(?i)dat[eu]", name):
        return True
    step = _mean_step(counts)
    if period := usual_period(step * DAY):
        return abs(period / DAY - step) < abs(float(f"{step:.3g}") - step) - 1e-9 * step
    return "stamp" in name.lower() and bool((counts - counts.round(3)).abs().max() > 1e-6)


def _mean_step(counts: pd.Series) -> float:
    steps = counts.diff().abs().loc[lambda steps: steps > 0]
    return float(steps[steps.between(steps.median() / 1.9, 1.9 * steps.median())].mean())


def _are_times(sample: pd.Series, name: str) -> bool:
    """Tell times of day from dates, which 10.05.20 alone does not."""
    if not sample.str.fullmatch(f"(?i:{_TIME})").all():
        return False
    dates = pd.to_datetime(sample, format="%d.%m.%y", errors="coerce")
    return bool(dates.isna().any() or re.search("(?i)time|zeit", name))


def _spelt_stamps(text: pd.Series, name: str, dayfirst: bool | None) -> pd.Series | None:
    # Dates and times of day recur, so each distinct one is read once.
    parts = pc.extract_regex(
        pa.array(text.str.strip()), rf"(?i)^{_WEEKDAY}(?P<date>{_DATE})(?P<time>.*)"
    )
    days, dates = pd.factorize(pc.struct_field(parts, "date").to_pandas(), use_na_sentinel=False)
    times = _clock_faces(pc.struct_field(parts, "time"))
    seconds, zones = times["seconds"], times["zone"]
    if several := zones.nunique() > 1:  # Stamps in one zone stay as they are written.
        if unknown := set(zones.dropna()) - _ZONE_HOURS.keys():
            raise ValueError(
                f"The times in column {name!r} change zone, and {min(unknown).upper()!r} is not "
                "a known one. Export them in UTC, or with offsets such as +02:00."
            )
        seconds -= 3600 * zones.map(_ZONE_HOURS).astype(float)
    midnights = _midnights(
        pd.Series(dates), name, dayfirst, several_a_day=seconds.nunique(dropna=False) > 2
    )
    if midnights is None:
        return None
    stamps = pd.Series(midnights.to_numpy()[days] + _durations(seconds), text.index)
    return stamps.dt.tz_localize("UTC") if several or times["utc"].any() else stamps


def _midnights(
    dates: pd.Series, name: str, dayfirst: bool | None, *, several_a_day: bool
) -> pd.Series | None:
    """Read distinct dates in the one order of day, month and year that suits them all."""
    words = dates.str.replace(r"[-/., ]+", " ", regex=True)
    words = words.str.replace(r"([A-Za-z]{3})[A-Za-z]+", r"\1", regex=True)
    orders = _PLAIN_ORDERS + _DAY_FIRST * (dayfirst is not False) + _MONTH_FIRST * (not dayfirst)
    orders += [_RARE_ORDER] * (dayfirst is None)
    readings = {order: pd.to_datetime(words, format=order, errors="coerce") for order in orders}
    best = max(readings.values(), key=pd.Series.count)
    if 2 * best.count() <= dates.count() and dayfirst is None and not several_a_day:
        return None
    if best.count() < dates.count():
        raise ValueError(
            f"Column {name!r} holds {dates[best.isna()].dropna().iloc[0]!r}, which is no date in "
            "the order of day and month that "
            f"{'the others have' if dayfirst is None else f'dayfirst={dayfirst} asks for'}."
        )
    readings = {order: days for order, days in readings.items() if days.count() == best.count()}
    if several_a_day and best.count() > 1:
        # A log that runs past midnight goes on the next day, not in the next month or year.
        for days in readings.values():
            if (days.sort_values().diff().dropna() <= pd.Timedelta(days=1)).all():
                return days
    rivals = [days for order, days in readings.items() if order != _RARE_ORDER]
    differing = dates[(rivals[-1] != best) & best.notna()] if rivals else dates[:0]
    # Nobody writes the month first with dots.
    if len(differing) and "." not in differing.iloc[0]:
        raise ValueError(
            f"The dates in column {name!r}, such as {differing.iloc[0]!r}, could have the day "
            "or the month first. Say which with read_table's dayfirst=True or dayfirst=False."
        )
    return best


def _clock_faces(times: pa.Array) -> pd.DataFrame:
    """Read times of day: seconds less any offset, a named zone, and whether they are now in UTC.

    Nothing at all is midnight.
    """
    codes, distinct = pd.factorize(pc.utf8_lower(times).to_pandas(), use_na_sentinel=False)
    parts = pc.extract_regex(pa.array(distinct.str.replace(",", ".")), _CLOCK_FACE)
    face = pa.Table.from_struct_array(parts).to_pandas()
    count = face.drop(columns=["half", "zone", "sign"]).replace("", "0")
    count = count.astype("double[pyarrow]").astype(float)
    hour = count["hour"].mask(face["half"] > "", count["hour"] % 12 + 12 * (face["half"] == "pm"))
    # 12:34.5 is minutes and seconds.
    scale = np.where((face["fraction"] != "") & (face["second"] == ""), 1, 60)
    offset = np.where(face["sign"] == "-", -60, 60) * (60 * count["hours"] + count["minutes"])
    read = {
        "seconds": scale * (60 * hour + count["minute"])
        + count["second"]
        + count["fraction"]
        - offset,
        "zone": face["zone"].where((face["sign"] == "") & ~face["zone"].isin(["", "z"])),
        "utc": (face["sign"] > "") | face["zone"].isin(["z", "utc"]),
    }
    return pd.DataFrame(read).astype({"zone": "category"}).take(codes)


def _durations(seconds: pd.Series) -> pd.TimedeltaIndex:
    return pd.TimedeltaIndex(np.round(seconds.to_numpy() * 1e6).astype("timedelta64[us]"))
