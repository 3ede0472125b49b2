"""The user's say on which rows count: ranges of time to keep, to exclude, or to trust."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from workbench.arrays import Flags
from workbench.data.aligned import Aligned
from workbench.data.clock import clock_column, clock_of, seconds_per_unit
from workbench.data.columns import listed, spelling

Span: TypeAlias = tuple[Any, Any]
"""The first and the last time of a range, where None leaves an end open."""
Spans: TypeAlias = Span | Iterable[Span]
Trust: TypeAlias = bool | str | Span | Iterable[str | Span]


def restricted(
    aligned: Aligned,
    frames: list[pd.DataFrame],
    time: str | None,
    keep: Spans,
    exclude: Spans,
    *,
    dynamic: bool,
) -> Aligned:
    """Give the rows that lie in a range to `keep`, if there is any, and in none to `exclude`."""
    keep, exclude = _several(keep), _several(exclude)
    if not keep and not exclude:
        return aligned
    kept = within(frames, time, keep) if keep else True
    kept = aligned.usable(kept & ~within(frames, time, exclude))
    note = f"The ranges given leave out {np.count_nonzero(~kept):,} of {len(kept):,} rows."
    return aligned.on(kept, dynamic=dynamic).noted(note)


def trusted(
    trust: Trust, frames: list[pd.DataFrame], time: str | None, names: Sequence[str]
) -> Flags:
    """Mark, for each named signal and each row of the tables, the values to take as they are."""
    shape = len(names), sum(map(len, frames))
    if isinstance(trust, bool):
        return np.broadcast_to(trust, shape)
    chosen: list[Any] = [trust] if isinstance(trust, str) else list(trust)
    known = [*names, *map(str, frames[0].columns)]
    named = [spelling(each, known) for each in chosen if isinstance(each, str)]
    if isinstance(trust, tuple) and len(trust) == 2 and not set(named) & set(known):
        named, chosen = [], _several(trust)
    if unknown := [name for name in named if name not in known]:
        raise ValueError(f"trust= names {listed(unknown)}, but the signals are {listed(names)}.")
    rows = within(frames, time, [each for each in chosen if not isinstance(each, str)])
    return np.isin(names, named)[:, None] | rows


def within(frames: list[pd.DataFrame], time: str | None, spans: list[Span]) -> Flags:
    """Mark the rows of the tables that lie in any range; untimed rows go by their labels."""
    flags = [np.zeros(len(frame), bool) for frame in frames]
    for frame, inside in zip(frames, flags, strict=True):
        for span in spans:
            clock = clock_of(frame, time)
            scale = seconds_per_unit(
                clock_column(frame, time) or time or "", frame.attrs.get("units", {})
            )
            if clock is None:
                clock, scale = frame.index, 1.0
            try:
                first, last = (
                    _moment(end, clock, scale)
                    for end in ([span] if isinstance(span, str) else span)
                )
                found = (True if first is None else clock >= first) & (
                    True if last is None else clock <= last
                )
                if first is not None and last is not None and first > last:
                    raise ValueError
            except (ValueError, TypeError):
                raise ValueError(
                    f"{span!r} is no range of this data: give its first and last "
                    f"time, which run from {clock.min() / scale if scale != 1 else clock.min()}."
                ) from None
            inside |= found
    return np.concatenate(flags)


def _several(spans: Spans) -> list[Span]:
    spans = [spans] if isinstance(spans, str) else list(spans)
    return [tuple(spans)] if spans and not isinstance(spans[0], tuple | list) else spans


def _moment(end: Any, clock: pd.Index, scale: float) -> Any:
    """Give an end of a range in the type of the clock; a number is in the clock's own unit."""
    if end is None or end == "":
        return None
    if not isinstance(clock, pd.DatetimeIndex | pd.TimedeltaIndex):
        return float(end) * scale
    if isinstance(end, int | float):
        raise TypeError
    if isinstance(clock, pd.TimedeltaIndex):
        return pd.Timedelta(end)
    stamp = pd.Timestamp(end)
    return stamp.tz_localize(clock.tz) if stamp.tz is None else stamp
