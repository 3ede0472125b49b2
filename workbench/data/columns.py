"""Finding a table's columns by name, and reading them as numbers."""

import difflib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data.findings import row_name
from workbench.data.numerals import states, to_numbers


def names_of(table: pd.DataFrame) -> list[str]:
    """Give the column labels as text, which is how columns are matched."""
    return [str(label) for label in table.columns.tolist()]


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """Give the one column called `name`, or else the one that is but for spaces around it."""
    labels = table.columns
    if labels.nlevels == 1 and labels.is_unique and name in labels:
        return table[name]
    names = names_of(table)
    name = spelling(name, names)
    places = [place for place, other in enumerate(names) if other == name]
    if not places:
        raise unknown_column(name, names)
    if len(places) > 1:
        raise ValueError(
            f"Columns {places[0] + 1} and {places[1] + 1} are both called {name!r}; "
            "rename or drop one."
        )
    return table.iloc[:, places[0]]


def spelling(name: str, names: list[str]) -> str:
    """Give `name` as `names` has it, since spaces around a heading cannot be seen."""
    if name in names:
        return name
    return next((other for other in names if other.strip() == name.strip()), name)


def unknown_column(name: str, names: list[str]) -> ValueError:
    """Give the error for a name that is not among `names`, with the likeliest spellings."""
    folded = {other.casefold(): other for other in names}
    near = difflib.get_close_matches(name.casefold(), folded)
    near = near or [other for other in folded if other.startswith(name.casefold())]
    hint = f" Did you mean {listed((folded[match] for match in near), ' or ')}?" if near else ""
    return ValueError(f"The table has no column {name!r}.{hint} It has: {listed(names)}.")


def listed(names: Iterable[str], separator: str = ", ", most: int = 20) -> str:
    """Quote the first few names, for a message."""
    quoted = [repr(name) for name in names]
    return separator.join(quoted[:most] + ["..."] * (len(quoted) > most))


def numbers(cells: pd.Series) -> Floats:
    """Give a column as floats, with NaN for every cell that is not a number."""
    if cells.dtype.kind in "fiub":
        if isinstance(cells.dtype, np.dtype):
            return cells.to_numpy(np.float64)
        return cells.to_numpy(np.float64, na_value=np.nan)
    text = cells.astype("str").str.strip()
    return to_numbers(text, None) if (values := states(text)) is None else values


def status_text(cells: pd.Series, values: Floats, name: str) -> dict[str, int]:
    """Count the words, such as `Bad`, that stand in a column where `values` has no number.

    A column of nothing but words is refused, and so are numbers in a local spelling: to take
    those as missing would lose data.
    """
    if cells.dtype.kind in "fiub":
        return {}
    words = cells[np.isnan(values)].dropna().astype("str").str.strip()
    words = words[words != ""]
    misspelt = words[words.str.fullmatch(r"[-+−]?\d[\d.,' ]*(?:[eE][-+]?\d+)?\s*%?")]
    if len(misspelt) or (len(words) and np.isnan(values).all()):
        culprits = misspelt if len(misspelt) else words
        raise ValueError(
            f"Column {name!r} is not numeric: row {culprits.index[0]} holds "
            f"{culprits.iloc[0]!r}. Convert it to numbers (read_table reads decimal commas), "
            "or leave it out."
        )
    return {str(word): int(count) for word, count in words.value_counts().items()}


def refuse_infinities(values: Floats, name: str, labels: pd.Index) -> None:
    """Raise if a column holds an infinity."""
    infinite = np.isinf(values)
    if infinite.any():
        raise ValueError(
            f"Column {name!r} is infinite at row {row_name(labels, infinite.argmax())}; "
            "correct the value, or set it to NaN to mark it as missing."
        )
