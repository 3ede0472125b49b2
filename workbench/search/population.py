"""Sets of scored models, and the aims by which they are compared."""

import html
import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, overload

import numpy as np
import pandas as pd

from workbench.arrays import Flags, Floats, Ints
from workbench.caching import cached
from workbench.fitting.problem import Problem
from workbench.fitting.risk import Assessment
from workbench.model.expression.nodes import Node
from workbench.model.expression.printing import quote
from workbench.model.kernels.program import Program
from workbench.model.model import Model
from workbench.search.objectives import Objective, Trial
from workbench.search.preferences import Goal, check_goals, ranks

_SHOWN = 60


def brief(model: Model, digits: int) -> list[str]:
    """The rounded plant for a table, a line an equation. That a signal is hidden goes unsaid.

    Of a template, only the parts that were found are given.
    """
    if model.parts:
        heads = tuple(f"def {name}(" for name in model.parts)
        return [line[4:] for line in model.plant(digits).split("\n") if line.startswith(heads)]
    bare = {f"hidden {quote(name)}" for name in model.hidden}
    return [line for line in model.plant(digits).split("\n") if line not in bare]


def beside(scores: str, lines: Iterable[str], width: int) -> str:
    """A table's row: its `scores`, and to their right the `lines`, each cut to `width`."""
    return f"{scores}  " + f"\n{' ' * len(scores)}  ".join(_cut(lines, width))


def _cut(lines: Iterable[str], width: int) -> list[str]:
    return [textwrap.shorten(line, width, placeholder=" ...") for line in lines]


@dataclass(frozen=True)
class Traits:
    """What a method keeps of a candidate beside its equation.

    The default method notes the `island` and the generation in which it was `born`, a checksum of
    its `shape`, and the `variance` and lag-one `correlation` of its errors. `risk` and `hedged` are
    the criteria of choice, as in `risk.assessed`, and `charge` is the complexity.
    `merit` ranks a sum in its island, and is the change from the parent's criterion for state
    equations. `held` marks an unstable plant that was logged under feedback.
    Polynomial methods note the weights of their `noise` terms.
    """

    island: int = -1
    born: int = 0
    shape: int = 0
    variance: float = math.inf
    correlation: float = 0.0
    risk: float = math.inf
    merit: float = math.inf
    hedged: float = math.inf
    charge: float = math.inf
    held: bool = False
    noise: Mapping[str, float] = field(default_factory=dict)

    def assessed(self, found: Assessment) -> Self:
        """These traits with the criteria of choice."""
        return replace(self, risk=found.risk, hedged=found.hedged, charge=found.charge)

    def __getitem__(self, name: str) -> float:
        return self.noise[name]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model with what its method needs to breed from it.

    `genes` are the trees that the method stores, where they differ from the model's terms. `flops`
    estimates the operations that fitting took. One that `diverged` may stay in a population,
    but is never archived. `structure` is the text from which a system is bred.

    A method that has the `program` or the `free_run` on the problem's records may hand them on,
    which spares scoring the work. Neither is saved, and the run is let go once it is scored.
    """

    model: Model
    genes: tuple[Node, ...] = ()
    traits: Traits = field(default_factory=Traits)
    flops: float = 0.0
    diverged: bool = False
    program: Program | None = field(default=None, repr=False)
    free_run: Floats | None = field(default=None, repr=False)
    structure: str = field(default="", repr=False)

    def trial(self, problem: Problem) -> Trial:
        """What objectives are measured from, on the problem that this was bred for."""
        return Trial(self.model, problem, self.genes, self.program, self.free_run)


@dataclass(frozen=True)
class Aims:
    """The objectives that are `ranked`, those only `monitored`, and the goals in force."""

    ranked: tuple[Objective, ...]
    monitored: tuple[Objective, ...] = ()
    goals: tuple[Goal, ...] = ()

    def __post_init__(self) -> None:
        if not self.ranked:
            raise ValueError("A search needs at least one ranked objective.")
        if twice := [name for name in self.names if self.names.count(name) > 1]:
            raise ValueError(f"The objective {twice[0]!r} is listed twice.")
        check_goals(self.goals, self.ranked_names)

    @property
    def objectives(self) -> tuple[Objective, ...]:
        """The ranked objectives, then the monitored ones."""
        return self.ranked + self.monitored

    @cached
    def names(self) -> list[str]:
        """The names of `objectives`."""
        return [objective.name for objective in self.objectives]

    @property
    def ranked_names(self) -> list[str]:
        """The names of the ranked objectives."""
        return self.names[: len(self.ranked)]

    def with_goals(self, goals: Iterable[Goal]) -> Self:
        """These objectives under other goals."""
        return replace(self, goals=check_goals(goals, self.ranked_names))


@dataclass(frozen=True, eq=False, repr=False)
class Population(Sequence[Model]):
    """A sequence of models. `scores` has a row for each, and a column for each objective."""

    candidates: tuple[Candidate, ...]
    scores: Floats
    aims: Aims

    @classmethod
    def of(cls, scored: Iterable[tuple[Candidate, Sequence[float]]], aims: Aims) -> Self:
        """The population of (candidate, scores) pairs."""
        pairs = list(scored)
        scores = np.array([row for _, row in pairs], float).reshape(len(pairs), len(aims.names))
        return cls(tuple(candidate for candidate, _ in pairs), scores, aims)

    @property
    def ranked_scores(self) -> Floats:
        """The columns of `scores` that are ranked."""
        return self.scores[:, : len(self.aims.ranked)]

    @cached
    def ranks(self) -> Ints:
        """For each model, how many of the others are preferable under the goals."""
        return ranks(self.ranked_scores, self.aims.ranked_names, self.aims.goals)

    @cached
    def preferable(self) -> "Population":
        """The models of rank 0, from the lowest first objective to the highest."""
        best = np.flatnonzero(self.ranks == 0)
        return self.take(best[np.lexsort(self.scores[best].T[::-1])])

    def column(self, objective: str) -> Floats:
        """Every model's score on one objective."""
        if objective not in self.aims.names:
            raise ValueError(f"{objective!r} is not among {', '.join(self.aims.names)}.")
        return self.scores[:, self.aims.names.index(objective)]

    def meets(self, goal: Goal) -> Flags:
        """Which models meet `goal`."""
        return self.column(goal.objective) <= goal.value

    def within_goals(self, counts: Callable[[Candidate], bool] = lambda _: True) -> Self:
        """The models that meet the goals which can be met, taken from the highest priority down.

        A goal can be met if a model that `counts` meets it, and all those kept before it. If one
        above the lowest priority cannot, and is not on the error, the nearest models are kept.
        """
        models = self
        for goal in sorted(self.aims.goals, key=lambda goal: -goal.priority):
            scores = models.column(goal.objective)
            rising = (row for row in np.argsort(scores) if counts(models.candidates[row]))
            nearest = next((scores[row] for row in rising), np.inf)
            objective = self.aims.objectives[self.aims.names.index(goal.objective)]
            if nearest <= goal.value or (goal.priority > 1 and not objective.follows_error):
                models = models.take(np.flatnonzero(scores <= max(goal.value, nearest)))
        return models

    def take(self, rows: Iterable[int]) -> Self:
        """The population of the models at `rows`."""
        rows = list(rows)
        chosen = tuple(self.candidates[row] for row in rows)
        return replace(self, candidates=chosen, scores=self.scores[rows])

    def joined(self, other: Self) -> Self:
        """These models, then those of `other` that are not among them."""
        present = set(self.candidates)
        new = other.take(i for i, each in enumerate(other.candidates) if each not in present)
        scores = np.vstack([self.scores, new.scores])
        return replace(self, candidates=self.candidates + new.candidates, scores=scores)

    def to_frame(self) -> pd.DataFrame:
        """A row for each model, a column for each objective, and the equation at full precision."""
        frame = pd.DataFrame(self.scores, columns=self.aims.names, copy=True)
        return frame.assign(equation=pd.array([model.equation() for model in self], dtype="str"))

    @overload
    def __getitem__(self, index: int) -> Model: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Model | Self:
        if isinstance(index, slice):
            return self.take(range(len(self))[index])
        return self.candidates[index].model

    def __iter__(self) -> Iterator[Model]:
        return (candidate.model for candidate in self.candidates)

    def __len__(self) -> int:
        return len(self.candidates)

    def _readable(self) -> tuple[pd.DataFrame, list[list[str]]]:
        """The scores as text and the equations, without the middle rows if there are many."""
        rows, half = [*range(len(self))], _SHOWN // 2
        rows = rows[:half] + rows[half:][-half:]
        frame = pd.DataFrame(self.scores[rows], rows, self.aims.names).map("{:.4g}".format)
        equations = [brief(self[row], 4) for row in rows]
        if len(rows) < len(self):
            gap = pd.DataFrame("...", [".."], frame.columns)
            frame = pd.concat([frame[:half], gap, frame[half:]])
            equations.insert(half, ["..."])
        return frame, equations

    def __repr__(self) -> str:
        if not self.candidates:
            return "No models yet."
        frame, equations = self._readable()
        rows = zip(frame.to_string().splitlines(), [["equation"], *equations], strict=True)
        return "\n".join(beside(scores, lines, 80) for scores, lines in rows)

    def _repr_html_(self) -> str:
        frame, equations = self._readable()
        cells = ("<br>".join(map(html.escape, _cut(lines, 200))) for lines in equations)
        frame = frame.rename(columns=html.escape).assign(
            equation=[f'<div style="text-align: left">{cell}</div>' for cell in cells]
        )
        with pd.option_context("display.max_colwidth", None):
            table = frame.to_html(border=0, escape=False)
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'
