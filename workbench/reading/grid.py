"""The cells of a file before they are given types, and the names of their columns."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from workbench.reading.layout import Layout


@dataclass(frozen=True)
class Grid:
    """Named columns, each already typed or still text, and what is known about them."""

    cells: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    semicolons: bool = False


def named(cells: pd.DataFrame, layout: Layout) -> Grid:
    """Name the columns, and drop the empty rows and the empty columns that have no name."""
    filled = cells.notna()
    headings = [
        (place, unicodedata.normalize("NFC", name) if name.strip() else f"column{place + 1}", unit)
        for (place, used), name, unit in zip(
            enumerate(filled.any()),
            _padded(layout.names, cells),
            _padded(layout.units, cells),
            strict=True,
        )
        if used or name.strip()
    ]
    counts = Counter(name for _, name, _ in headings)
    # Every twin is renamed, so that asking for the bare name cannot pick the wrong one.
    names = [name if counts[name] == 1 else f"{name} (column {p + 1})" for p, name, _ in headings]
    cells = cells.iloc[:, [place for place, _, _ in headings]].set_axis(names, axis=1)
    units = {name: unit for name, (_, _, unit) in zip(names, headings, strict=True) if unit}
    return Grid(cells[filled.any(axis=1)].reset_index(drop=True), units)


def _padded(row: list[str], cells: pd.DataFrame) -> list[str]:
    return (row + [""] * cells.shape[1])[: cells.shape[1]]
