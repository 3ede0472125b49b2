"""One call that reads any supported file."""

import csv
import io
import os
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from python_calamine import CalamineError

from workbench import limits
from workbench.data.historian import widened
from workbench.data.reading.cells import typed
from workbench.data.reading.grid import Grid
from workbench.data.reading.layout import refuse_size
from workbench.data.reading.matlab import read_matlab
from workbench.data.reading.sheets import read_workbook
from workbench.data.reading.text import read_text

Source = str | os.PathLike[str] | bytes | memoryview | IO[bytes] | IO[str]

_MAT_VERSIONS = (b"\0\1IM", b"\1\0MI", b"\0\2IM", b"\2\0MI")  # 5 and 7.3, in either byte order


def read_table(
    source: Source,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    missing: float | Iterable[float] = (),
    encoding: str | None = None,
    widen: bool = True,
) -> pd.DataFrame:
    """Read delimited or space-aligned text, or an Excel, Parquet or MATLAB file.

    The format and layout are found from the content. The options are for a file that can be
    read in two ways, and the error then names the one to give.

    Args:
        source: A path, an open file, or a file's bytes.
        sheet: A sheet's name or position from 0, or a MATLAB variable.
        header: The row with the column names, counting from 1; 0 if there is none.
        separator: The character between fields; a space stands for any run of blanks.
        decimal: The decimal mark, '.' or ','.
        dayfirst: Whether 03/04/2024 is in April.
        missing: Numbers that mark a missing value, such as -9999.
        encoding: The encoding of a text file.
        widen: Whether to give each tag a column on one clock, where the file has a row for each
            tag and time, or a clock for each tag.

    Returns:
        Numbers as floats, with NaN for status text such as `Bad`. A column of time stamps is
        parsed; a date and a time in two columns stay as written, and together form the index.
        `attrs` may hold "units", "status" and "notes", which `Dataset` takes up.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal= must be '.' or ',', not {decimal!r}.")
    if separator is not None and (len(separator) != 1 or not separator.isascii()):
        raise ValueError(f"separator= must be one plain character, not {separator!r}.")
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the file"
    try:
        data = _content(source)
        start = bytes(data[:20])
        if start.startswith(b"PAR1"):
            grid = _read_parquet(bytes(data))
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            grid = read_workbook(bytes(data), sheet, header)
        elif bytes(data[124:128]) in _MAT_VERSIONS or name.lower().endswith(".mat"):
            grid = read_matlab(bytes(data), sheet)
        else:
            grid = read_text(data, separator, header, decimal, encoding)
        if grid.cells.empty:
            raise ValueError("It has no rows of data.")
        codes = np.array(missing, float, ndmin=1).tolist()
        table = typed(grid, decimal, dayfirst, codes)
        if widen and (wide := widened(table, grid.cells)) is not table:
            # Tags that shared a column may differ in type.
            grid = replace(grid, cells=wide, units={}, notes=[])
            return typed(grid, decimal, dayfirst, codes)
        return table
    except ValueError as error:
        raise ValueError(f"Cannot read {name}. {error}") from None
    except (OSError, csv.Error, CalamineError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"It is damaged or of another kind: {error}"
        raise ValueError(f"Cannot read {name}. {cause}.") from error


def _content(source: Source) -> memoryview:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        _refuse_bytes(path.stat().st_size)
        # NumPy asks for large memory pages, which makes this three times as quick as read_bytes.
        data = np.fromfile(path, np.uint8).data
    else:
        content = source if isinstance(source, bytes | memoryview) else source.read()
        data = memoryview(content.encode() if isinstance(content, str) else content)
        _refuse_bytes(len(data))
    if not data:
        raise ValueError("It is empty.")
    return data


def _refuse_bytes(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise ValueError(
            f"It has {size:,} bytes, past the limit of {limits.FILE_BYTES:,}; use a part."
        )


def _read_parquet(data: bytes) -> Grid:
    from pyarrow.parquet import read_metadata

    stored = read_metadata(io.BytesIO(data))
    refuse_size(stored.num_rows, stored.num_columns)
    table = pd.read_parquet(io.BytesIO(data)).rename(columns=str)
    loose = [name for name, kind in table.dtypes.items() if kind in (object, "string")]
    return Grid(table.astype(dict.fromkeys(loose, "str")))
