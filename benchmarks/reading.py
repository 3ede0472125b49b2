"""Time `read_table` beside `pandas.read_csv` on simulated historian exports.

Run `python -m benchmarks.reading [--rows N]`. Times are CPU seconds, the best of two runs.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.timing import seconds
from workbench.data.reading import read_table

COLUMNS = 20


def as_csv(table: pd.DataFrame) -> bytes:
    """Write a table with Arrow, which takes a tenth of the time that pandas does."""
    sink = pa.BufferOutputStream()
    csv.write_csv(pa.table(table), sink, csv.WriteOptions(quoting_style="none"))
    return bytes(sink.getvalue())


def exports(rows: int) -> Iterator[tuple[str, bytes, dict[str, Any]]]:
    """Give each kind of file, with the options that pandas needs to read it alike."""
    values = np.random.default_rng(0).normal(50, 10, (rows, COLUMNS))
    table = pd.DataFrame(values).add_prefix("tag")
    yield "17 digits", as_csv(table), {}
    table = table.round(3)
    short = as_csv(table)
    yield "3 decimals", short, {}
    yield (
        "decimal commas",
        short.translate(bytes.maketrans(b",.", b";,")),
        {"sep": ";", "decimal": ","},
    )
    yield "status text", short.replace(b",50.25,", b",Bad,"), {"na_values": ["Bad"]}
    stamps = pd.date_range("2024-01-01", periods=rows, freq="min", unit="s")
    yield "ISO stamps", as_csv(table.assign(tag0=stamps)), {"parse_dates": ["tag0"]}
    local = as_csv(table.assign(tag0=stamps.strftime("%d/%m/%Y %H:%M")))
    yield "day-first stamps", local, {"parse_dates": ["tag0"], "dayfirst": True}


def main() -> None:
    """Print one line for each kind of file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print(f"{f'{rows:,} x {COLUMNS}':<18}{'read_table':>12}{'pandas':>9}{'ratio':>7}")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "export.csv"
        for kind, content, options in exports(rows):
            path.write_bytes(content)
            ours = seconds(partial(read_table, path), 2)
            theirs = seconds(partial(pd.read_csv, path, **options), 2)
            print(f"{kind:<18}{ours:>10.2f} s{theirs:>7.2f} s{ours / theirs:>7.2f}", flush=True)


if __name__ == "__main__":
    main()
