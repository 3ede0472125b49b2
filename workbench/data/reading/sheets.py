"""Excel workbooks."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum

from workbench import limits
from workbench.data.columns import listed
from workbench.data.numerals import is_value
from workbench.data.reading.grid import Grid, named
from workbench.data.reading.layout import HEAD_ROWS, find_layout

Cells = Sequence[Sequence[object]]


def read_workbook(data: bytes, sheet: str | int | None, header: int | None) -> Grid:
    """Give the named sheet, or else the one that holds the data."""
    if data.startswith(b"PK"):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked > limits.FILE_BYTES:
            raise ValueError(f"It unpacks to more than the limit of {limits.FILE_BYTES:,} bytes.")
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [part.name for part in book.sheets_metadata if part.typ == SheetTypeEnum.WorkSheet]
    if sheet is not None:
        asked = [name for name in names if name == str(sheet)]
        asked = asked or [name for place, name in enumerate(names) if str(place) == str(sheet)]
        if not asked:
            raise ValueError(f"It has no sheet {sheet!r}; its sheets are {listed(names)}.")
        names = asked
    parts = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    sheets = {name: part.to_python(skip_empty_area=False) for name, part in parts.items()}
    name, notes = _data_sheet(sheets)
    rows = sheets[name]
    layout = find_layout([[_text(cell) for cell in row] for row in rows[:HEAD_ROWS]], header)
    columns = zip(*rows[layout.start :], strict=True)
    cells = pd.DataFrame({place: _column(column) for place, column in enumerate(columns)})
    grid = named(cells, layout)
    return replace(grid, notes=notes + grid.notes)


def _data_sheet(sheets: Mapping[str, Cells]) -> tuple[str, list[str]]:
    """Pick the sheet with by far the most rows of values."""
    sizes = {
        name: sum(any(is_value(_text(cell)) for cell in row) for row in rows)
        for name, rows in sheets.items()
        if len(sheets) > 1
    } or dict.fromkeys(sheets, 0)
    largest = max(sizes, key=sizes.__getitem__)
    rivals = [name for name, size in sizes.items() if 2 * size > sizes[largest]]
    if len(rivals) > 1:
        raise ValueError(f"Several sheets hold data: {listed(rivals)}. Choose one with sheet=.")
    others = [name for name, size in sizes.items() if size and name != largest]
    return largest, [f"Sheet {largest!r} was read, and not {listed(others)}."] * bool(others)


def _column(cells: tuple[object, ...]) -> pd.Series:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pd.Series([None if cell == "" else cell for cell in cells], dtype="float64")
    # The exponent marks a stored number's point as decimal, whatever the typed cells use.
    texts = (f"{cell:.16e}" if type(cell) is float and cell % 1 else _text(cell) for cell in cells)
    return pd.Series([text.strip() or None for text in texts], dtype="str")


def _text(cell: object) -> str:
    if isinstance(cell, date) and cell.year <= 1900:
        # A time past 24 hours comes as a day of 1900, which Excel takes for a leap year.
        moment = datetime.fromisoformat(cell.isoformat())
        cell = moment - datetime(1899, 12, 31 if moment < datetime(1900, 3, 1) else 30)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
