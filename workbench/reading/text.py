"""Delimited and space-aligned text."""

import csv
import io
import re
from dataclasses import replace
from statistics import mode

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from workbench.reading.grid import Grid, named
from workbench.reading.layout import HEAD_ROWS, Layout, Rows, find_layout, refuse_size
from workbench.reading.numerals import is_value

_ONE_COLUMN = "\x1f"  # A separator that no file uses.
_SEPARATORS = ["\t", ";", "|", ",", " ", _ONE_COLUMN]  # The earlier wins a tie.
_HEAD_BYTES = 2**20
# A page of digits with one degree sign is too little to tell older code pages apart.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(data: bytes, separator: str | None, header: int | None, encoding: str | None) -> Grid:
    """Split text into named columns of cells."""
    data = _as_utf8(data, encoding)
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)
    lines = lines[:HEAD_ROWS] if len(data) <= _HEAD_BYTES else lines[:-1][:HEAD_ROWS] or lines
    head = [line.decode(errors="ignore") for line in lines]
    head = ["\n" if re.match(r'(?i)"?sep=.?"?\s*$|```', line) else line for line in head]
    separator = separator or _separator(head)
    rows, ends = _split(head, separator)
    layout = find_layout(rows, header)
    skipped = ends[layout.start]
    width = mode([len(row) for row in rows[layout.start :] if any(row)] or [1])
    if separator == " ":
        layout = _aligned_names(layout, head[:skipped], width)

    body = pa.py_buffer(data)[sum(map(len, lines[:skipped])) :]
    if separator == " ":
        body = b"\n".join(b" ".join(line.split()) for line in body.to_pybytes().splitlines())
    elif any(f'{separator} "' in line for line in head[skipped:]):
        body = re.sub(f'(?<={re.escape(separator)}) +"'.encode(), b'"', body)
    width = max(width, len(layout.names))
    cells = _cells(body, separator, width, skipped) if len(body) else pd.DataFrame()
    layout = replace(layout, names=[name.strip() for name in layout.names])
    return replace(named(cells, layout), semicolons=separator == ";")


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    candidates = [encoding] if encoding else _ENCODINGS
    match = charset_normalizer.from_bytes(data, cp_isolation=candidates).best()
    if match is None:
        raise ValueError(
            f"It is not text in {encoding or 'Unicode or Windows-1252'}, nor an Excel, Parquet or "
            "MATLAB file. If it is text, name its encoding, such as encoding='cp1251'."
        )
    return str(match).encode()


def _split(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """Give the rows in some lines, and the line at which each starts and the last one ends."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    # A comment sign before the names, as NumPy writes it, is not one of them.
    lines = [re.sub(r"^[#%] +(?=[^\W\d])", "", line) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def _separator(head: list[str]) -> str:
    """Pick the separator that leaves most digits in whole values, then one that finds names."""
    merits = {}
    for separator in _SEPARATORS:
        try:
            rows = [row for row in _split(head, separator)[0] if any(row)]
        except csv.Error:
            continue
        last = rows[len(rows) // 2 :][-20:]
        width = mode(map(len, last or [[]]))
        if width > 1 or separator == _ONE_COLUMN:
            values = (cell for row in last for cell in row if is_value(cell.strip()))
            titled = any(
                len(row) == width and not any(is_value(cell.strip()) for cell in row)
                for row in rows[:50]
            )
            merits[separator] = (sum(map(str.isdigit, "".join(values))), titled)
    return max(merits, key=merits.__getitem__, default=",")


def _aligned_names(layout: Layout, above: list[str], width: int) -> Layout:
    """Match names to space-aligned columns, where a space may also lie within a name."""

    def regrouped(words: list[str]) -> list[str]:
        line = next((line for line in above if line.split()[-len(words) :] == words), "")
        cells = re.split(r"\s{2,}|\t", line.strip())
        if len(words) > width:
            return cells if len(cells) == width else []
        # The first column has no name if it numbers the rows, or is the date before a time.
        return [""] * (width - len(words)) + words if words else []

    units = regrouped(layout.units) if len(layout.units) >= width - 1 else []
    return replace(layout, names=regrouped(layout.names), units=units)


def _cells(body: bytes, separator: str, width: int, skipped: int) -> pd.DataFrame:
    """Read the rows of data as trimmed text, with None for an empty cell."""
    names = [str(place) for place in range(width)]
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    table = arrow_csv.read_csv(
        pa.BufferReader(body),
        # Row numbers are known only without threads.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
        ),
    )
    refuse_size(len(table) + len(ragged), width)
    if ragged:
        rows = [_fitted(text, separator, width, skipped + line) for line, text in ragged.items()]
        mended = pa.table(list(map(list, zip(*rows, strict=True))), schema=table.schema)
        aside = np.array(list(ragged)) - 1
        places = np.concatenate([np.delete(np.arange(len(table) + len(rows)), aside), aside])
        table = pa.concat_tables([table, mended]).take(np.argsort(places, kind="stable"))
    if any(
        "\n" in cell and separator in cell
        for row in table[-1:].to_pylist()
        for cell in row.values()
    ):
        raise ValueError(f"A quotation mark on line {skipped + len(table):,} is never closed.")
    return pd.DataFrame({name: _trimmed(table[name]).to_pandas() for name in names})


def _fitted(text: str, separator: str, width: int, line: int) -> list[str]:
    """Pad or trim a row to the table's width, unless that would lose or misplace a value."""
    row = next(
        csv.reader(io.StringIO(text[: csv.field_size_limit()], newline=""), delimiter=separator), []
    )
    misplaced = any(map(str.strip, row[width:])) or separator == " "
    if misplaced and any(is_value(cell.strip()) for cell in row[:1] + row[1:] * (separator != " ")):
        raise ValueError(
            f"Line {line:,} has {len(row)} fields where the others have {width}: {text[:80]!r}. "
            "Correct it, or name the separator with separator=."
        )
    return ([text] if misplaced else row)[:width] + [""] * (width - (1 if misplaced else len(row)))


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.ascii_trim(cells, " \t\0\x1a")
    empty = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells
