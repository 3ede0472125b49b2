"""Delimited and space-aligned text: its encoding, separator and heading."""

import csv
import re
from codecs import BOM_UTF8, lookup
from dataclasses import replace
from statistics import mode

import chardet
import numpy as np

from workbench.data.numerals import is_value, plain_columns
from workbench.data.reading.fields import read_fields
from workbench.data.reading.grid import Grid, named
from workbench.data.reading.layout import HEAD_ROWS, Layout, Rows, find_layout

_ONE_COLUMN = "\x1f"  # A separator that no file uses.
_SEPARATORS = ["\t", ";", "|", ",", " ", _ONE_COLUMN]  # The earlier wins a tie.
_HEAD_BYTES = 2**20
# Digits and the symbols of units belong to no language, and would drown the words that do.
_NO_WORDS = re.compile(
    rb"[\d.,;\s]+|(?<![\x80-\xff])(?:[\xb0\xba][CF]|\xb5[A-Za-z]|m[\xb2\xb3])(?![a-z\x80-\xff])"
)
# A few lone accents are too little for statistics, which take Ø for a Russian letter.
_WESTERN = re.compile(r"(?:[ -~]|[°±µ²º·€ÀÁÂÄÅÇÉÍÓÖØÚÜßàáâäåçéêëíîñóôöúü](?![^ -~]))*+")


def read_text(
    data: memoryview,
    separator: str | None,
    header: int | None,
    decimal: str | None,
    encoding: str | None,
) -> Grid:
    """Split text into named columns of cells."""
    data = as_utf8(data, encoding)
    lines = bytes(data[:_HEAD_BYTES]).splitlines(keepends=True)
    lines = (lines[:-1] if len(data) > _HEAD_BYTES and lines[1:] else lines)[:HEAD_ROWS]
    head = [line.decode(errors="replace") for line in lines]
    head = ["\n" if re.match(r'(?i)"?sep=.?"?\s*$|```', line) else line for line in head]
    separator = separator or _separator(head)
    rows, starts = _split(head, separator)
    layout = find_layout(rows, header)
    skipped, rows = starts[layout.start], [row for row in rows[layout.start :] if any(row)]
    width = mode(map(len, rows))
    numbered = all(row[0] == str(count) for count, row in enumerate(rows, 1))
    if len(layout.names) == width - 1 > 0 and numbered and any(row[-1] for row in rows):
        layout = replace(layout, names=["", *layout.names])  # R gives row numbers no heading.

    body: bytes | memoryview = data[sum(map(len, lines[:skipped])) :]
    if separator == " ":
        layout = _aligned_names(layout, head[:skipped], width)
        body = b"\n".join(b" ".join(line.split()) for line in bytes(body).splitlines())
    elif any(f'{separator} "' in line for line in head[skipped:]):
        body = re.sub(f'(?<={re.escape(separator)}) +"'.encode(), b'"', body)
    # A long file's plain numbers are converted as they are read; a short one is seen whole.
    sample = rows[::20] if len(lines) == HEAD_ROWS or len(data) > _HEAD_BYTES else []
    mark, plain = plain_columns(sample, decimal, either=separator == ";")
    width = max(width, len(layout.names))
    cells = read_fields(body, separator, width, skipped, numeric=plain.keys(), mark=mark)
    grid = named(cells, replace(layout, names=[name.strip() for name in layout.names]))
    converted = [cell for column in plain.values() for cell in column]
    return replace(grid, semicolons=separator == ";", converted=converted)


def as_utf8(data: memoryview, encoding: str | None) -> memoryview:
    """Give text in any `encoding`, which is detected if it is not given, as UTF-8."""
    accent = np.frombuffer(data, np.uint8).max() > 127 and re.search(rb"[\x80-\xff]", data)
    start = accent.start() // 4096 * 4096 if accent else 0
    words = _NO_WORDS.sub(b" ", data[start : start + 2**15])
    if not encoding and _WESTERN.fullmatch(words.decode("cp1252", errors="replace")):
        encoding = "cp1252"
    era = chardet.EncodingEra.MODERN_WEB
    encoding = encoding or chardet.detect(words, encoding_era=era, prefer_superset=True)["encoding"]
    try:
        codec = lookup(encoding or "").name
        if not (codec.startswith("utf-8") or (codec == "cp1252" and not accent)):
            data = memoryview(str(data, codec, errors="replace").encode())
    except LookupError:
        raise ValueError(
            f"It is not text in {encoding or 'a usual encoding'}, nor an Excel, Parquet or "
            "MATLAB file. If it is text, name its encoding, such as encoding='utf-16-le'."
        ) from None
    return data[len(BOM_UTF8) :] if bytes(data[:4]).startswith(BOM_UTF8) else data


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
    """Pick the separator that gives a name for each column, and leaves most digits in values."""
    lines = [line for line in head if any(map(str.isalnum, line))]
    first, last = lines[:30], lines[len(lines) // 2 :][-10:]
    merits = {}
    for separator in _SEPARATORS:
        try:
            above, rows = _split(first, separator)[0], _split(last, separator)[0]
        except csv.Error:  # A wide row is one overlong field under the wrong separator.
            continue
        width = mode(map(len, rows or [[]]))
        values = [cell for row in rows for cell in row if is_value(cell.strip())]
        names = [row for row in above if len(row) == width and not any(map(is_value, row))]
        if separator == _ONE_COLUMN:
            names = [row for row in names if "," not in row[0]]
        elif separator == " ":
            if width == 1 or 2 * len(values) < width * len(rows):
                continue  # These are the spaces of prose.
        elif width == 1 and not any(row[1:] and is_value(row[0]) for row in above + rows):
            continue
        merits[separator] = (bool(names and values), sum(map(str.isdigit, "".join(values))))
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
