"""Comparisons of the fronts of many runs. Each function takes rows like those of `Study.fronts`."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import moocore
import numpy as np
import pandas as pd

from workbench.search.preferences import Goal, rank


def pooled(
    models: pd.DataFrame, objectives: Sequence[str], goals: Iterable[Goal] = ()
) -> pd.DataFrame:
    """Each method's preferable models, with all its runs ranked together."""
    names, goals = list(objectives), tuple(goals)
    distinct = models.drop_duplicates(["method", *names])
    fronts = (
        own[rank(own[names], goals) == 0].sort_values(names)
        for _, own in distinct.groupby("method", sort=False)
    )
    return pd.concat(fronts, ignore_index=True) if len(models) else models


def ends(models: pd.DataFrame, error: str, other: str) -> pd.DataFrame:
    """For each method, the extremes of its pooled front of `error` and one `other` objective."""
    front = pooled(models, [error, other]).groupby("method", sort=False)
    return pd.DataFrame(
        {
            "lowest error": front[error].min(),
            f"its {other}": front[other].max(),
            f"lowest {other}": front[other].min(),
            "lowest validation": front["validation"].min(),
        }
    )


def dominating(models: pd.DataFrame, rival: "pd.Series[float]") -> pd.DataFrame:
    """The models that match `rival` on every objective of its index, and beat it on one.

    Scores that differ only by rounding count as equal.
    """
    scores, target = models[rival.index].to_numpy(float), rival.to_numpy(float)
    better = np.where(np.isclose(scores, target, rtol=1e-6, atol=0), 0, target - scores)
    return models.take(np.flatnonzero((better >= 0).all(axis=1) & (better > 0).any(axis=1)))


def hypervolumes(
    models: pd.DataFrame, box: Mapping[str, tuple[float, float]], log: Collection[str] = ()
) -> "pd.Series[float]":
    """For each method and seed, the share of `box` that the run's front dominates.

    `box` has each objective's lowest and highest score of interest; a lower score counts as the
    lowest. The objectives in `log` are measured on a logarithmic scale.
    """
    unit = pd.DataFrame(index=models.index)
    for name, (low, high) in box.items():
        if not (0 if name in log else -np.inf) < low < high < np.inf:
            raise ValueError(f"The box needs low < high for {name!r}, and above 0 on a log scale.")
        values = np.append(models[name].fillna(high).clip(low, high), [low, high])
        values = np.log(values) if name in log else values
        unit[name] = (values[:-2] - values[-2]) / (values[-1] - values[-2])
    runs = unit.groupby([models["method"], models["seed"]], sort=False)
    shares = runs.apply(lambda run: moocore.hypervolume(run.to_numpy(), np.ones(len(box))))
    return pd.Series(shares, name="hypervolume")


def attainment(
    models: pd.DataFrame, x: str, y: str, percentiles: Sequence[float] = (25, 50, 75)
) -> pd.DataFrame:
    """For each method, the corners of the surface that each `percentile` of its runs attains."""
    surfaces = []
    for method, own in models.groupby("method", sort=False):
        # A run with no finite score still counts among the runs, as one that attains nothing.
        far = np.finfo(float).max
        points = np.nan_to_num(own[[x, y]].to_numpy(float), nan=far, posinf=far)
        corners = moocore.eaf(points, own["seed"].factorize()[0], percentiles=list(percentiles))
        surface = pd.DataFrame(corners[(corners < far).all(axis=1)], columns=[x, y, "percentile"])
        surfaces.append(surface.sort_values(["percentile", x]).assign(method=method))
    return pd.concat(surfaces, ignore_index=True)
