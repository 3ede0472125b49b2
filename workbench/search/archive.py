"""The archive holds the Pareto set of all models so far, and so the front under any goals."""

from typing import Any

import numpy as np

from workbench.arrays import Flags, Floats
from workbench.methods import Breeder
from workbench.population import Population

CAPACITY = 5_000


def _covered(scores: Floats, by: Floats) -> Flags:
    """[i, j]: whether row j of `by` is at least as good as row i of `scores` on every objective."""
    covered = np.ones((len(scores), len(by)), bool)
    for own, other in zip(scores.T, by.T, strict=True):
        covered &= other <= own[:, None]
    return covered


def archived(archive: Population, newcomers: Population, breeder: Breeder[Any]) -> Population:
    """`archive` with the newcomers that nothing matches or beats, and without those they beat."""
    sound = newcomers.take(i for i, each in enumerate(newcomers.candidates) if not each.diverged)
    models, known = archive.joined(sound), len(archive)
    scores = models.ranked_scores
    beaten, beats = _covered(scores[known:], scores), _covered(scores, scores[known:]).T
    earlier = np.arange(len(models)) < np.arange(known, len(models))[:, None]
    kept = np.ones(len(models), bool)
    kept[known:] = ~(beaten & (earlier | ~beats)).any(axis=1)
    kept[:known] = ~beats[kept[known:], :known].any(axis=0)
    kept[list(breeder.keepsakes(models))] = True
    models = models.take(np.flatnonzero(kept))
    return _thinned(models) if len(models) > CAPACITY else models


def _thinned(models: Population) -> Population:
    """Drop a tenth: the models that are nearest to another, those off the front before any on it."""
    places = models.ranked_scores.argsort(axis=0, kind="stable").argsort(axis=0)
    crowding = np.zeros(len(models))
    for scores, place in zip(models.ranked_scores.T, places.T, strict=True):
        levels = np.searchsorted(np.sort(scores), np.sort(scores))
        gaps = np.diff(levels, prepend=-len(models))
        crowding += gaps[place]
    order = np.lexsort((-crowding, models.ranks > 0))
    return models.take(np.sort(order[: CAPACITY * 9 // 10]))
