"""A tally of what was handled in the data, told to the user as plain sentences."""

from collections import Counter

import numpy as np
import pandas as pd

from workbench.arrays import Ints


def row_name(labels: pd.Index, row: int | np.integer) -> str:
    """Give a row's label as text, with any outer levels such as its experiment."""
    label = labels[int(row)]
    return f"({', '.join(map(str, label))})" if isinstance(label, tuple) else str(label)


class Findings:
    """Counts each kind of event over all experiments, and remembers where it first arose."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, what: str, labels: pd.Index, rows: Ints) -> None:
        """Record that `what` holds at these positions of a table with the index `labels`."""
        if len(rows):
            self._counts[what] += len(rows)
            self._first.setdefault(what, row_name(labels, rows[0]))

    def sentences(self) -> tuple[str, ...]:
        """Give one sentence for each kind of event."""
        return tuple(
            f"{what} ({f'{count:,} times, first' if count > 1 else 'once,'} "
            f"at row {self._first[what]})."
            for what, count in self._counts.items()
        )
