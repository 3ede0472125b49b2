"""The rows of the table of the front."""

from functools import lru_cache
from typing import Any

import numpy as np

import workbench as wb
from widgets.desk import PIN_LABELS, Desk
from widgets.wording import short
from workbench.search.population import Candidate, brief

MOST_ROWS = 100
_EQUATION_CHARACTERS = 160


def listed(desk: Desk, archive: wb.Population, name: str, rising: bool) -> list[int]:
    """The rows of `archive` to list, sorted by one objective.

    They are the first of the front, and the marked models wherever in the archive they are.
    """
    if not len(archive):
        return []
    order = np.argsort(archive.column(name) * (1 if rising else -1), kind="stable")
    front = archive.ranks[order] == 0
    kept = front & (np.cumsum(front) <= MOST_ROWS)
    for pick in filter(None, (desk.selected, desk.advice.pick, *desk.pinned)):
        alike = np.flatnonzero(archive.column(name)[order] == pick.scores.get(name))
        kept[[place for place in alike if archive[order[place]] == pick.model]] = True
    return [int(row) for row in order[kept]]


def entries(desk: Desk, archive: wb.Population, rows: list[int]) -> list[dict[str, Any]]:
    """The `rows` of the table, for the browser."""
    sums = all(archive[row].is_sum for row in rows)
    return [_entry(desk, archive, row, _text(archive.candidates[row], sums)) for row in rows]


def _entry(desk: Desk, archive: wb.Population, row: int, equation: str) -> dict[str, Any]:
    model, advised, shown = archive[row], desk.advice.pick, desk.shown
    recommended = advised is not None and model == advised.model
    pins = [text for text, p in zip(PIN_LABELS, desk.pinned, strict=False) if p.model == model]
    scores = [short(score, 4, padded=True) for score in archive.scores[row].tolist()]
    hint = "Recommended. " * recommended + "Not on the front." * bool(archive.ranks[row])
    return {
        "row": row,
        "cells": [" ".join(["★"] * recommended + pins), *scores, equation],
        "selected": shown is not None and model == shown.model,
        "hint": hint or None,
    }


@lru_cache(5 * MOST_ROWS)
def _text(candidate: Candidate, sums: bool) -> str:
    """The start of each equation. If all are `sums`, the column's heading gives the left side."""
    model = candidate.model
    lines = [model.right_side(digits=3)] if sums else brief(model, 3)
    return "\n".join(line[:_EQUATION_CHARACTERS] for line in lines)
