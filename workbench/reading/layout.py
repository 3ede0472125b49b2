"""Where the names, the units and the data stand among the first rows of a file."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from workbench import limits
from workbench.reading.numerals import is_value

Rows = list[list[str]]

HEAD_ROWS = 1000  # The data must start within this many rows.

STATUS = re.compile(
    r"(?i)#.*[!?]|#?n/?a|nan|nat|null|none|bad.*|error|[-?*]+|no data|i/o timeout|[-+]?inf(inity)?"
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°℃µ²³].*|\w{1,5}/[\w/^.]{1,8}|-|(?i:units?|deg ?[cfk]?|m?bar[ag]?|psi[ag]?"
    r"|m?sec|min|hr|rpm|pp[mb]|[gl]pm|ph|k?mol|pct|volts?|amps?|[dmy]{2,4}[-/.].*|hh:mm.*)"
    r"|[mckMG]?(?:[smgtlLhKCFVAWJN]|Pa|Hz|Wh|Nm|m[23])"
)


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
    width = max(map(len, rows), default=0)
    refuse_size(0, width)
    if header is not None and not 0 <= header <= len(rows):
        raise ValueError(f"header={header} is not a row of the file; they count from 1.")
    filled = {
        number: {place: cell.strip() for place, cell in enumerate(row) if cell.strip()}
        for number, row in enumerate(rows)
        if any(map(str.strip, row))
    }
    body = _Body(list(filled.values()))
    numbers = [number for number in filled if number >= (header or 0)]
    clean = (a for a, b in pairwise(numbers) if body.fits(filled[a]) and body.fits(filled[b]))
    anchor = next(clean, numbers[-1] if numbers else len(rows))
    if anchor in filled and not body.fits(filled[anchor]):
        anchor = next((n for n in numbers if body.admits(filled[n])), len(rows))
    above = {number: filled[number] for number in numbers if number < anchor}

    if header is not None:
        top = header - 1
    elif body.is_numbering(filled.get(anchor, {})):
        top, anchor = anchor, anchor + 1
    else:
        top = _row_of_names(above, body)
    below = {number: row for number, row in above.items() if number > top}
    start = next((n for n, row in below.items() if body.admits(row, named=top >= 0)), anchor)
    if top < 0:
        return Layout([], [], start)
    between = [number for number in below if number < start and _unit_share(below[number]) > 0.3]
    units = max(
        (rows[n] for n in between), key=lambda row: _unit_share(dict(enumerate(row))), default=[]
    )
    return Layout(rows[top], [re.sub(r"^[(\[](.*)[)\]]$", r"\1", u.strip()) for u in units], start)


def refuse_size(rows: int, columns: int) -> None:
    """Raise if a table is past the limits."""
    for count, limit, what in [(rows, limits.ROWS, "rows"), (columns, limits.COLUMNS, "columns")]:
        if count > limit:
            raise ValueError(f"It has {count:,} {what}, past the limit of {limit:,}; use a part.")


class _Body:
    """What the rows of data look like, judged from the last of the given rows."""

    def __init__(self, rows: list[dict[int, str]]) -> None:
        rows = rows[len(rows) // 2 :][-100:]
        self.rows = rows
        cells = Counter(cell for row in rows for cell in row.items())
        values = Counter(
            place for (place, text), n in cells.items() if is_value(text) for _ in range(n)
        )
        self.used = {place for place, _ in cells}
        self.valued = set(values)
        self.usual = {place for place, count in values.items() if 2 * count >= len(rows)}
        self.recurring = {cell for cell, count in cells.items() if count > 2}

    def words(self, row: dict[int, str]) -> int:
        """Count the cells that hold a word, other than a status, where the data has values."""
        return sum(
            not (is_value(text) or STATUS.fullmatch(text) or (place, text) in self.recurring)
            for place, text in row.items()
            if place in self.valued
        )

    def fits(self, row: dict[int, str]) -> bool:
        """Tell whether a row is beyond doubt one of data."""
        values = sum(is_value(row.get(place, "")) for place in self.usual)
        return 2 * values > len(self.usual) and not self.words(row)

    def admits(self, row: dict[int, str], *, named: bool = False) -> bool:
        """Tell whether a row is data with holes. Below the names, any word may be a status."""
        values = [place for place in self.valued if is_value(row.get(place, ""))]
        if not values:
            return (
                named and all(STATUS.fullmatch(text) for text in row.values()) and not _dashes(row)
            )
        return not self.words(row) or (named and not _LABEL.fullmatch(row.get(0, "")))

    def is_numbering(self, row: dict[int, str]) -> bool:
        """Tell whether a row is 0, 1, 2 over columns of fractions, as pandas names them."""
        return (
            len(row) > 1
            and list(row.values()) == [str(count) for count in range(len(row))]
            and not any(other.get(p, "").isdigit() for other in self.rows for p in row)
        )


_LABEL = re.compile(
    r"(?i)(units?|tag|id|channel|min|max|span|zero|scale|offset|range|low|high)\b.*"
)


def _dashes(row: dict[int, str]) -> bool:
    return all(set(text) == {"-"} for text in row.values())


def _row_of_names(above: dict[int, dict[int, str]], body: _Body) -> int:
    """Pick the row that names most columns, and each differently; -1 if none does."""

    def merit(number: int) -> tuple[int, ...]:
        row = {place: text for place, text in above[number].items() if place in body.used}
        names = {text for text in row.values() if not is_value(text)}
        units = (
            _unit_share(row) > 0.5 and number - 1 in above and len(above[number - 1]) >= len(row)
        )
        # Export details come in pairs above the names; descriptions come below them.
        return (not units, len(names), len(row), number if len(body.used) <= 2 else -number)

    wide = [
        number
        for number, row in above.items()
        if (body.words(row) or not body.valued or all(map(str.isalpha, row.values())))
        and (2 * len(row.keys() & body.used) > len(body.used) or max(body.used) in row)
    ]
    return max(wide, key=merit, default=-1)


def _unit_share(row: dict[int, str]) -> float:
    cells = [text.strip() for text in row.values() if text.strip()]
    return sum(bool(_UNIT.fullmatch(text)) for text in cells) / max(1, len(cells))
