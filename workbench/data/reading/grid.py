"""The cells of a file before they are given types, and the names of their columns."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from workbench.data.reading.layout import Layout


@dataclass(frozen=True)
class Grid:
    """Named columns, each already typed or still text, and what is known about them."""

    cells: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    semicolons: bool = False
    converted: list[str] = field(default_factory=list)  # How some of the typed cells were spelt.


def named(cells: pd.DataFrame, layout: Layout) -> Grid:
    """Name the columns, and drop the empty rows and the empty columns that have no name."""
    headings = {place: name for place, name in enumerate(layout.names) if name.strip()}
    names = {
        place: unicodedata.normalize("NFC", headings.get(place, f"column{place + 1}"))
        for place in range(cells.shape[1])
        if place in headings or cells[place].count()
    }
    counts = Counter(names.values())
    # Every twin is renamed, so that asking for the bare name cannot pick the wrong one.
    names |= {p: f"{name} (column {p + 1})" for p, name in names.items() if counts[name] > 1}
    units = {names[p]: unit for p, unit in enumerate(layout.units) if unit and p in names}
    table = pd.DataFrame({name: cells[place] for place, name in names.items()}, copy=False)
    if not all(column.hasnans for _, column in table.items()):
        return Grid(table, units)
    table = table.dropna(how="all")
    within = table.index[-1] - table.index[0] + 1 - len(table) if len(table) else 0
    notes = [f"Empty rows within the data were skipped ({within:,} in all)."] * bool(within)
    return Grid(table.reset_index(drop=True), units, notes)
