"""The archive holds the Pareto set of all models so far, and so the front under any goals."""

from typing import Any

import numpy as np

from workbench.arrays import Flags, Floats
from workbench.search.methods import Breeder
from workbench.search.population import Population

CAPACITY = 5_000


def _covered(scores: Floats, by: Floats) -> Flags:
    """[i, j]: whether row j of `by` is at least as good as row i of `scores` on every objective."""
    covered = np.ones((len(scores), len(by)), bool)
    for own, other in zip(scores.T, by.T, strict=True):
        covered &= other <= own[:, None]
    return covered


def archived(archive: Population, newcomers: Population, breeder: Breeder[Any]) -> Population:
    """`archive` with the newcomers that nothing matches or beats, and without those they beat."""
    diverged = np.array([each.diverged for each in newcomers.candidates], bool)
    if "rmse" in newcomers.aims.names:
        held = np.array([each.traits.held for each in newcomers.candidates], bool)
        diverged |= np.isinf(newcomers.column("rmse")) & ~held
    sound = newcomers.take(np.flatnonzero(~diverged))
    models, known = archive.joined(sound), len(archive)
    scores = models.ranked_scores
    beaten, beats = _covered(scores[known:], scores), _covered(scores, scores[known:]).T
    earlier = np.arange(len(models)) < np.arange(known, len(models))[:, None]
    kept = np.ones(len(models), bool)
    kept[known:] = ~(beaten & (earlier | ~beats)).any(axis=1)
    kept[:known] = ~beats[kept[known:], :known].any(axis=0)
    kept[list(breeder.elites(models))] = True
    models = models.take(np.flatnonzero(kept))
    return _thinned(models, breeder) if len(models) > CAPACITY else models


def _thinned(models: Population, breeder: Breeder[Any]) -> Population:
    """Drop a tenth: the most crowded models, and all those off the front before any on it."""
    worth = (models.ranks == 0).astype(int)
    worth[[*breeder.elites(models), *models.ranked_scores.argmin(axis=0)]] = 2
    rows = np.arange(len(models))
    while len(rows) > 0.9 * CAPACITY:  # a few at a time, or a whole cluster would go at once
        order = np.lexsort((_room(models.ranked_scores[rows]), worth[rows]))
        rows = np.delete(rows, order[: 1 + CAPACITY // 500])
    return models.take(rows)


def _room(scores: Floats) -> Floats:
    """The gaps between each row's neighbours, summed over the objectives.

    A gap is relative to the neighbours' size, since errors span orders of magnitude.
    """
    room = np.zeros(len(scores))
    for column in np.clip(scores, -1e300, 1e300).T:
        order = column.argsort(kind="stable")
        padded = np.pad(column[order], 1, mode="edge")
        below, above = padded[:-2], padded[2:]
        room[order] += (above - below) / (np.abs(above) + np.abs(below) + 1e-300)
    return room
