"""Goals and priorities, and the ranks and fitness that follow from them.

This is Fonseca and Fleming's scheme (Hinchliffe 2001, sections 6.2.2 and 6.2.3). All objectives
are minimised. Raising every value to its goal turns their rule into a simple one: go down the
priority levels until two models differ, and there apply Pareto dominance. If they never differ,
the plain values of level 1's objectives decide.

An objective with no goal has the goal -∞ on level 1. So has every objective while that level has
no goal at all, so that goals on higher levels alone act as constraints on the Pareto front.
"""

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from workbench.arrays import Floats, Ints
from workbench.compiling import kernel


@dataclass(frozen=True)
class Goal:
    """The wish that `objective` be at most `value`. A higher `priority` matters more.

    Level 1 is the lowest. A goal of infinity is always met.
    """

    objective: str
    value: float
    priority: int = 1

    def __post_init__(self) -> None:
        name = getattr(self.objective, "name", getattr(self.objective, "__name__", self.objective))
        if not isinstance(name, str):
            raise ValueError(f"A goal starts with an objective or its name, not {name!r}.")
        if not isinstance(self.value, numbers.Real) or math.isnan(self.value):
            raise ValueError(f"The goal for {name!r} must be a number, not {self.value!r}.")
        if not isinstance(self.priority, numbers.Integral) or self.priority < 1:
            raise ValueError(
                f"The priority for {name!r} must be a whole number from 1, not {self.priority!r}."
            )
        object.__setattr__(self, "objective", name)
        object.__setattr__(self, "value", float(self.value))
        object.__setattr__(self, "priority", int(self.priority))

    def __str__(self) -> str:
        return f"{self.objective} ≤ {self.value:g}"


def check_goals(goals: Iterable[Goal] | Goal | None, ranked: Sequence[str]) -> tuple[Goal, ...]:
    """`goals` as a tuple, or a ValueError if they do not fit the `ranked` objectives."""
    listed = tuple(goals) if isinstance(goals, Iterable) else () if goals is None else (goals,)
    places = set()
    for goal in listed:
        if not isinstance(goal, Goal):
            raise ValueError(f"Goals are a list such as [Goal('size', 30)]; {goal!r} is not one.")
        if goal.objective not in ranked:
            raise ValueError(
                f"There is a goal for {goal.objective!r}, which is not among the ranked "
                f"objectives: {', '.join(ranked)}."
            )
        if (goal.objective, goal.priority) in places:
            raise ValueError(f"{goal.objective!r} has two goals at priority {goal.priority}.")
        places.add((goal.objective, goal.priority))
    return listed


@kernel
def _count_preferable(columns: Floats, ends: Ints) -> Ints:
    """How many beat each model. `columns` has a row a criterion, and `ends` close the levels."""
    count = columns.shape[1]
    result = np.zeros(count, np.int64)
    signs, tied = np.empty(count, np.uint8), np.empty(count, np.uint8)
    for b in range(count):
        row = 0
        for a in range(count):
            tied[a], signs[a] = 1, 0
        for end in ends:
            while row < end:
                values, own = columns[row], columns[row, b]
                for a in range(count):
                    signs[a] |= (1 if values[a] < own else 0) | (2 if values[a] > own else 0)
                row += 1
            wins = 0
            for a in range(count):
                wins += tied[a] & (signs[a] == 1)
                tied[a] &= signs[a] == 0
            result[b] += wins
    return result


def ranks(scores: Floats, names: Sequence[str], goals: Sequence[Goal]) -> Ints:
    """For each row of `scores`, how many rows are preferable to it. NaN is worst."""
    columns = dict(zip(names, np.where(np.isnan(scores), np.inf, scores).T, strict=True))
    levels = []
    for priority in sorted({1, *(goal.priority for goal in goals)}, reverse=True):
        floors = {goal.objective: goal.value for goal in goals if goal.priority == priority}
        if priority == 1:
            # Once level 1 has goals of its own, an objective whose goals are higher stays there.
            settled = {goal.objective for goal in goals} if floors else set()
            floors = {name: -np.inf for name in names if name not in settled} | floors
        levels.append([np.maximum(columns[name], floor) for name, floor in floors.items()])
    levels.append([columns[name] for name in floors])
    ends = np.cumsum([len(level) for level in levels])
    return _count_preferable(np.array([row for level in levels for row in level], float), ends)


def rank(table: pd.DataFrame, goals: Iterable[Goal] = ()) -> "pd.Series[int]":
    """The rank of each row of `table`, whose numeric columns are objectives; 0 is best.

    A rank counts the rows that are preferable. With no goals, that is Pareto ranking.
    """
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"rank takes a DataFrame of objectives, not a {type(table).__name__}.")
    numeric = table.infer_objects().select_dtypes(["number", "bool"])
    names = [str(name) for name in numeric.columns]
    if not names or len(set(names)) < len(names):
        raise ValueError("The table needs a numeric column for each objective, with its own name.")
    scores = numeric.to_numpy(float, na_value=np.nan)
    return pd.Series(ranks(scores, names, check_goals(goals, names)), table.index, name="rank")


def rank_fitness(rank_of: Ints) -> Floats:
    """Fitness that falls from N to 1 along the sorted ranks, averaged within each rank."""
    _, group, counts = np.unique(rank_of, return_inverse=True, return_counts=True)
    fitness: Floats = (len(rank_of) - np.cumsum(counts) + (counts + 1) / 2)[group]
    return fitness


@cache
def niche_size(population: int, objectives: int) -> float:
    """The σ of (1 + σ)ⁿ - 1 = N σⁿ, which is 2/(N - 1) for two objectives and 0 for one."""
    if objectives < 2 or population < 2:
        return 0.0
    powers = [math.comb(objectives, j) for j in range(objectives - 1, 0, -1)]
    return float(np.roots([1 - population, *powers]).real.max())


def shared_fitness(rank_of: Ints, scores: Floats) -> Floats:
    """`rank_fitness`, moved within each rank from crowded models to lonely ones.

    The kernel is triangular, on the ∞-norm of the scores scaled by that rank's own range.
    """
    fitness, sigma = rank_fitness(rank_of), niche_size(*scores.shape)
    values, counts = np.unique(rank_of, return_counts=True)
    for value in values[counts > 1] if sigma else ():
        members = rank_of == value
        distance = np.zeros((members.sum(),) * 2)
        for points in map(_spread_out, scores[members].T):
            np.maximum(distance, np.abs(points[:, None] - points), out=distance)
        share = 1.0 / np.maximum(1.0 - distance / sigma, 0.0).sum(axis=1)
        fitness[members] *= share / share.mean()
    return fitness


def _spread_out(scores: Floats) -> Floats:
    """`scores` scaled to run from 0 to 1, with those that are not finite far beyond."""
    finite = np.isfinite(scores)
    halves = scores[finite] / 2  # so that no difference overflows
    points = np.full(len(scores), 1e6)
    if len(halves):
        points[finite] = (halves - halves.min()) / (np.ptp(halves) or 1.0)
    return points
