"""Everything about a search that changes, as one immutable record."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.model.model import Model
from workbench.search.population import Aims, Population

_MILESTONES = 128
_MILESTONE_MODELS = 300
_EFFORT = ("generation", "evaluations", "seconds")


@dataclass(frozen=True)
class Change:
    """One act of steering, made after `generation` generations.

    `aims` are those in force from then on, and `added` the user's equations that joined.
    """

    generation: int
    aims: Aims
    added: tuple[Model, ...] = ()

    def __str__(self) -> str:
        goals = ", ".join(f"{goal} (priority {goal.priority})" for goal in self.aims.goals)
        done = f"rank {', '.join(self.aims.ranked_names)}; {goals or 'no goals'}"
        added = "; ".join(f"add {model!r}" for model in self.added)
        return f"generation {self.generation}: {added or done}"


@dataclass(frozen=True, eq=False)
class Milestone:
    """The scores of the front as it stood after a generation, and the effort up to then."""

    generation: int
    evaluations: int
    seconds: float
    aims: Aims
    scores: Floats


@dataclass(frozen=True, eq=False)
class State:
    """A search between two generations. Replacing it whole makes every step all or nothing."""

    population: Population
    archive: Population
    log: tuple[Change, ...]
    generation: int = 0
    evaluations: int = 0
    flops: float = 0.0
    seconds: float = 0.0
    timeline: tuple[Milestone, ...] = ()

    @classmethod
    def first(cls, aims: Aims) -> Self:
        """The state before the first generation."""
        nobody = Population.of([], aims)
        return cls(nobody, nobody, (Change(0, aims),))

    @property
    def aims(self) -> Aims:
        """The objectives and goals in force."""
        return self.archive.aims

    def history(self) -> pd.DataFrame:
        """For each milestone, the effort so far and the front's lowest score on each objective."""
        rows = [
            {name: getattr(each, name) for name in _EFFORT}
            | dict(zip(each.aims.names, each.scores.min(axis=0, initial=np.inf), strict=True))
            for each in self.timeline
        ]
        return pd.DataFrame(rows, columns=None if rows else [*_EFFORT, *self.aims.names])

    def with_milestone(self) -> Self:
        """This state on its own timeline, which thins out evenly so that it never grows long."""
        stride = 1 << (self.generation // _MILESTONES).bit_length()
        if (self.generation - 1) % stride:
            return self
        scores = self.archive.preferable.scores
        scores = scores[:: int(np.ceil(len(scores) / _MILESTONE_MODELS)) or 1].copy()
        latest = Milestone(self.generation, self.evaluations, self.seconds, self.aims, scores)
        kept = [each for each in self.timeline if (each.generation - 1) % stride == 0]
        return replace(self, timeline=(*kept, latest))
