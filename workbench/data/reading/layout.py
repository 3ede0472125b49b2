"""Where the names, the units and the data stand among the first rows of a file."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, pairwise

from workbench import limits
from workbench.data.numerals import STATUS, is_value
from workbench.data.units import UNIT

Rows = list[list[str]]
Filled = dict[int, str]  # A row's cells that are not blank, by position.

HEAD_ROWS = 2 * limits.TITLE_ROWS + 100  # So many are looked at, and the later half must be data.

_LABEL = re.compile(
    r"(?i)(units?|tag|id|channel|min|max|span|zero|scale|offset|range|low|high)\b.*"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|-|(?i:units?|[dmy]{{2,4}}[-/.].*|hh:mm.*)|{UNIT}")
_PROSE = re.compile(r'"[^\W\d]|[^\W\d]"| [a-z]{4,}[.!]$|^(?:and|or|but|with) ')


@dataclass(frozen=True)
class Layout:
    """The names and units of the columns, which may be blank, and the first row of data."""

    names: list[str]
    units: list[str]
    start: int


def find_layout(rows: Rows, header: int | None = None) -> Layout:
    """Part the titles, names and units from the data, by where words give way to values.

    `header` is the row of names counting from 1, 0 for none, or None to find it.
    """
    refuse_size(0, max(map(len, rows), default=0))
    if header is not None and not 0 <= header <= len(rows):
        raise ValueError(f"header={header} is not a row of the file; they count from 1.")
    filled = {
        number: cells
        for number, row in enumerate(rows)
        if number >= (header or 0) and (cells := _filled(row))
    }
    body = _Body(list(filled.values()))
    sure = (a for a, b in pairwise(filled) if body.fits(filled[a]) and body.fits(filled[b]))
    likely = (number for number, row in filled.items() if body.admits(row))
    anchor = next(chain(sure, likely), len(rows))
    above = {number: row for number, row in filled.items() if number < anchor}
    if header is not None:
        top = header - 1
    elif body.is_numbering(filled.get(anchor, {})):
        top, anchor = anchor, anchor + 1
    else:
        top = _row_of_names(above, body)

    below = {number: row for number, row in above.items() if number > top}
    start = next(
        (n for n, row in below.items() if body.admits(row, named=top >= 0 or header == 0)), anchor
    )
    _refuse_no_data(rows, start)
    if top < 0:
        before = above.get(start - 1, {})
        if header is None and len(before) > 1 and not any(map(is_value, before.values())):
            raise ValueError(
                f"Row {start} has {len(before)} names, but the data has {len(body.used)} columns. "
                f"If that is right, give header={start}; if the row is a title, header=0."
            )
        return Layout([], [], start)
    shares = {n: share for n in below if n < start and (share := _unit_share(below[n])) > 0.3}
    units = rows[max(shares, key=shares.__getitem__)] if shares else []
    names = rows[top]
    if header is None and len(
        {text for p, text in above.get(top, {}).items() if p in body.used}
    ) < len(body.used):
        pairs = [(n, n + 1) for n in (top, top - 1) if {n, n + 1} <= above.keys() and n + 1 < start]
        joined = (_joined(above[a], above[b], body.used, units=rows[b] is units) for a, b in pairs)
        names = next(filter(None, joined), names)
    return Layout(names, [_bare_unit(unit) for unit in units], start)


def _refuse_no_data(rows: Rows, start: int) -> None:
    if start > limits.TITLE_ROWS + 2 and (start < len(rows) or len(rows) == HEAD_ROWS):
        raise ValueError(
            f"No numbers start within the limit of {limits.TITLE_ROWS:,} rows above the names. "
            "If there is data further down, remove the rows above it."
        )
    if not any(map(_filled, rows[start:])):
        if sum(bool(_filled(row)) for row in rows) > 2:
            raise ValueError("It holds only words, and no column of numbers or times.")
        raise ValueError("It has no rows of data.")


def _joined(upper: Filled, lower: Filled, used: set[int], *, units: bool) -> list[str]:
    """Give the names of a heading in two rows, where one above spans several below; or none."""
    groups = {p: max((q for q in upper if q <= p), default=-1) for p in range(max(used) + 1)}
    spans = {
        group for place, group in groups.items() if group not in (place, -1) and place in lower
    }
    names = [
        upper.get(place, "")
        if place not in lower or (units and group not in spans)
        else f"{upper.get(group, '')} {lower[place]}".strip()
        for place, group in groups.items()
    ]
    distinct = len({names[place] for place in used} - {""}) == len(used)
    return names if spans and spans <= lower.keys() and distinct else []


def refuse_size(rows: int, columns: int) -> None:
    """Raise if a table is past the limits."""
    for count, limit, what in [(rows, limits.ROWS, "rows"), (columns, limits.COLUMNS, "columns")]:
        if count > limit:
            raise ValueError(f"It has {count:,} {what}, past the limit of {limit:,}; use a part.")


class _Body:
    """What the rows of data look like, judged from the later of the given rows."""

    def __init__(self, rows: list[Filled]) -> None:
        later = rows[len(rows) // 2 :]
        self.rows = later[:: len(later) // 40 + 1]
        cells = [cell for row in self.rows for cell in row.items()]
        self.used = {place for place, _ in cells}
        self.valued = Counter(place for place, text in cells if is_value(text))
        self.usual = [place for place, count in self.valued.items() if 2 * count >= len(self.rows)]
        self.recurring = {cell for cell, count in Counter(cells).items() if count > 2}

    def words(self, row: Filled) -> int:
        """Count the cells that hold a word, other than a status, where the data has values."""
        return sum(
            not (is_value(text) or STATUS.fullmatch(text) or (place, text) in self.recurring)
            for place, text in row.items()
            if place in self.valued
        )

    def fits(self, row: Filled) -> bool:
        """Tell whether a row is beyond doubt one of data."""
        values = sum(is_value(row.get(place, "")) for place in self.usual)
        return 2 * values > len(self.usual) and not self.words(row)

    def admits(self, row: Filled, *, named: bool = False) -> bool:
        """Tell whether a row is data with holes. Below the names, any word may be a status."""
        values = [row[place] for place in self.valued if is_value(row.get(place, ""))]
        if not values:
            statuses = all(STATUS.fullmatch(text) for text in row.values())
            return named and statuses and any(text.strip("-") for text in row.values())
        if named:
            return not (self.words(row) and _LABEL.fullmatch(row.get(0, "")))
        # Names may be whole numbers, but are hardly ever mostly fractions.
        fractions = sum(not text.isdigit() for text in values)
        return 2 * fractions > len(self.used) or (not self.words(row) and len(row) > 1)

    def is_numbering(self, row: Filled) -> bool:
        """Tell whether a row is 0, 1, 2 over columns of fractions, as pandas names them."""
        return (
            len(row) > 1
            and list(row.values()) == [str(count) for count in range(len(row))]
            and not any(other.get(place, "").isdigit() for other in self.rows for place in row)
        )


def _row_of_names(above: dict[int, Filled], body: _Body) -> int:
    """Pick the row that names most columns, and each differently; -1 if none does."""

    def merit(number: int) -> tuple[int, ...]:
        row = {place: text for place, text in above[number].items() if place in body.used}
        names = {text for text in row.values() if not is_value(text)}
        over = above.get(number - 1, {})
        over = over and over | above.get(number - 2, {})  # A heading may take two rows.
        units = _unit_share(row) > 0.5 and len(over) >= len(row)
        prose = any(_PROSE.search(text) for text in row.values())
        apart = sum(len(above.get(below, {})) < 2 for below in range(number, max(above)))
        # Export details come in pairs above the names; descriptions come below them.
        place = number if len(body.used) <= 2 else -number
        return (not units, len(names), len(row), not prose, -apart, place)

    wide = [
        number
        for number, row in above.items()
        if (body.words(row) or not body.valued)
        and not body.admits(row)
        and (2 * len(row.keys() & body.used) > len(body.used) or max(body.used) in row)
    ]
    return max(wide, key=merit, default=-1)


def _filled(row: list[str]) -> Filled:
    return {place: text for place, cell in enumerate(row) if (text := cell.strip())}


def _unit_share(row: Filled) -> float:
    return sum(bool(_UNIT.fullmatch(text)) for text in row.values()) / max(1, len(row))


def _bare_unit(cell: str) -> str:
    unit = re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell.strip())
    return "" if re.fullmatch("(?i)-*|units?", unit) else unit
