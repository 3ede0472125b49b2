"""The rows of data in a text file, split into columns by Arrow."""

import csv
import io
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from workbench.data.numerals import is_value
from workbench.data.reading.layout import refuse_size


def read_fields(
    body: bytes | memoryview,
    separator: str,
    width: int,
    skipped: int,
    *,
    numeric: Collection[int],
    mark: str,
) -> pd.DataFrame:
    """Give `width` columns of trimmed text, in which an empty cell is missing.

    Columns in `numeric` come as floats if they hold only numbers with the decimal `mark`.
    `skipped` counts the lines above `body`, for messages.
    """
    names = [str(place) for place in range(width)]
    text = {name: pa.large_string() for name in names if int(name) not in numeric}
    # Stated types are quickest; left to infer them, Arrow keeps a column with a word as text.
    for types in [dict.fromkeys(names, pa.float64()) | text, text] * bool(numeric):
        with suppress(pa.ArrowInvalid):
            table = read_csv(
                pa.BufferReader(body),
                ReadOptions(column_names=names),
                ParseOptions(delimiter=separator, newlines_in_values=bool(text)),
                ConvertOptions(column_types=types, null_values=[""], decimal_point=mark),
            )
            return _as_frame(table, separator)
    return _as_frame(_uneven_rows(body, separator, names, skipped), separator)


def _uneven_rows(
    body: bytes | memoryview, separator: str, names: list[str], skipped: int
) -> pa.Table:
    """Read rows as text, also those that are short or long, which Arrow would refuse."""
    ragged: dict[int, str] = {}

    def set_aside(row: InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    table = read_csv(
        pa.BufferReader(str(body, errors="replace").encode()),
        # Row numbers are known only without threads.
        ReadOptions(column_names=names, use_threads=False),
        ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    if not ragged:
        return table
    rows = [_fitted(text, separator, len(names), skipped + line) for line, text in ragged.items()]
    mended = pa.table(list(map(list, zip(*rows, strict=True))), schema=table.schema)
    aside = np.array(list(ragged)) - 1
    places = np.concatenate([np.delete(np.arange(len(table) + len(rows)), aside), aside])
    return pa.concat_tables([table, mended]).take(np.argsort(places, kind="stable"))


def _fitted(text: str, separator: str, width: int, line: int) -> list[str]:
    """Pad or trim a row to the table's width, unless that would lose or misplace a value."""
    lines = io.StringIO(text[: csv.field_size_limit()], newline="")
    row = next(csv.reader(lines, delimiter=separator), [])
    if separator == " " or any(map(str.strip, row[width:])):
        if is_value(row[0].strip()) or 2 * sum(is_value(cell.strip()) for cell in row) >= width:
            raise ValueError(
                f"Line {line:,} has {len(row)} fields where the others have {width}: "
                f"{text[:80]!r}. Correct it, or name the separator with separator=."
            )
        row = [text]  # A remark.
    return (row + [""] * width)[:width]


def _as_frame(table: pa.Table, separator: str) -> pd.DataFrame:
    refuse_size(*table.shape)
    for cell in (str(column[-1]) for column in table.columns if len(column)):
        if separator in cell and len(cell.splitlines()) > 1:
            raise ValueError(f"The quotation mark before {cell[:40]!r} is never closed.")
    return pd.DataFrame(dict(enumerate(map(_as_series, table.columns))), copy=False)


def _as_series(cells: pa.ChunkedArray) -> pd.Series:
    if cells.type in (pa.float64(), pa.int64()):
        return pd.Series(np.require(cells.to_numpy(), np.float64, "W"), copy=False)
    cells = pc.ascii_trim(cells.cast(pa.large_string()), " \t\0\x1a")
    empty = pc.equal(pc.binary_length(cells), 0)
    text: pd.Series = (
        pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells
    ).to_pandas()
    return text
