"""The methods that a study can compare, and what one run of each records."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from workbench.checks import whole_number
from workbench.compiling import working_seconds
from workbench.model import writing
from workbench.model.model import Model
from workbench.papers import baselines
from workbench.papers.studies.scoring import Judge
from workbench.search import methods
from workbench.search.loop import Search
from workbench.search.objectives import OBJECTIVES, Trial
from workbench.search.population import Candidate
from workbench.search.preferences import Goal, check_goals

Row: TypeAlias = dict[str, Any]

_ERROR = "scaled_rmse"
_EPOCHS_KEPT = 60


class Outcome(NamedTuple):
    """One run's rows for each table of a `Study`."""

    table: Sequence[Row]
    progress: Sequence[Row] = ()
    fronts: Sequence[Row] = ()
    populations: Sequence[Row] = ()


class _Stopwatch:
    """Adds up this thread's CPU time, so that neither other runs nor compiling count."""

    seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        cpu, wall = time.thread_time(), working_seconds()
        yield
        self.seconds += min(time.thread_time() - cpu, working_seconds() - wall)


@dataclass(frozen=True)
class Evolved:
    """A search of `generations`, whose objectives are given by name.

    A run's model is the one with the lowest training + validation error in any generation
    (Hinchliffe 2001, section 3.4.1), or with `recommended` that of `Search.best`, which sees only
    the training data. `monitor` is scored when the run ends. `steering` maps a share of the run
    to the goals that hold from then on.
    """

    method: str | methods.Method
    generations: int
    objectives: Sequence[str] = (_ERROR,)
    goals: Sequence[Goal] = ()
    monitor: Sequence[str] = ()
    steering: Mapping[float, Sequence[Goal]] = field(default_factory=dict)
    recommended: bool = False

    def __post_init__(self) -> None:
        whole_number("generations", self.generations, 1)
        if not isinstance(self.method, methods.Method):
            object.__setattr__(self, "method", methods.method(self.method))
        for name in (*self.objectives, *self.monitor):
            if name not in OBJECTIVES:
                raise ValueError(
                    f"A study takes a list of objectives from {', '.join(OBJECTIVES)}; "
                    f"not {name!r}."
                )
        for goals in (self.goals, *self.steering.values()):
            check_goals(goals, self.objectives)
        if not all(0 < share < 1 for share in self.steering):
            raise ValueError("The keys of steering are shares of the run, between 0 and 1.")

    def settings(self) -> dict[str, Any]:
        """All that decides a run's result, besides its data and seed."""
        assert isinstance(self.method, methods.Method)
        return asdict(self) | {"method": self.method.to_dict()}

    def run(self, judge: Judge, seed: int) -> Outcome:
        """Search the training data once."""
        watch, leader, progress = _Stopwatch(), _Leader(judge), []
        with watch.running():
            search = Search(
                judge.problems["train"].data,
                self.objectives,
                goals=self.goals,
                monitor=[_ERROR] * (_ERROR not in self.objectives),
                method=self.method,
                max_lag=judge.max_lag,
                seed=seed,
                workers=1,
                checkpoint=False,
            )
        changes = {int(share * self.generations): goals for share, goals in self.steering.items()}
        for generation in range(self.generations):
            with watch.running():
                if generation in changes:
                    search.prefer(changes[generation])
                search.step()
            leader.challenge(search)
            effort = {"flops": search.state.flops, "seconds": watch.seconds}
            progress.append({"step": search.generation, **effort, **leader.errors})
        chosen = leader.candidate
        if self.recommended:
            with watch.running():
                chosen = search.archive.candidates[search.archive.index(search.best())]
        if chosen is None:
            raise ValueError("Every model of a run diverged. Use a larger population.")
        row = self._described(chosen, judge) | effort | {"seconds": watch.seconds}
        return Outcome([row], progress, *self._ending(search, judge))

    def _described(self, candidate: Candidate, judge: Judge) -> Row:
        trial = Trial(candidate.model, judge.problems["train"], candidate.genes)
        with np.errstate(all="ignore"):
            names = (*self.objectives, *self.monitor)
            scores = {name: OBJECTIVES[name].score(trial) for name in names}
        return _described(candidate.model, judge) | scores

    def _ending(self, search: Search, judge: Judge) -> tuple[list[Row], list[Row]]:
        """The front and the final population. One objective leaves no front, so as in the thesis
        (section 7.1.2) the final population is then ranked on the monitored ones too."""
        if len(self.objectives) == 1:
            search.set_objectives([*self.objectives, *self.monitor])
        else:
            search.set_objectives(self.objectives, self.monitor)
        front = [self._described(each, judge) for each in search.front.candidates]
        names, scores = search.population.aims.names, search.population.scores.tolist()
        return front, [dict(zip(names, row, strict=True)) for row in scores]


class _Leader:
    """The model with the lowest training + validation error so far."""

    def __init__(self, judge: Judge) -> None:
        self.candidate: Candidate | None = None
        self.errors = {"train": math.inf, "validation": math.inf}
        self._judge = judge
        self._seen: set[Candidate] = set()

    def challenge(self, search: Search) -> None:
        members, errors = search.population.candidates, search.population.column(_ERROR)
        for row in errors.argsort(kind="stable"):
            train, lowest = float(errors[row]), sum(self.errors.values())
            if not train < lowest:
                break
            if (member := members[row]) not in self._seen:
                validation = self._judge.error(member.model, "validation", member.program)
                if train + validation < lowest:
                    self.candidate = member
                    self.errors = {"train": train, "validation": validation}
        self._seen = set(members)


@dataclass(frozen=True)
class Trained:
    """A network, with the arguments of `workbench.papers.baselines.fit_network`."""

    hidden: int
    epochs: int | None = None
    delay: int = 0

    def settings(self) -> dict[str, Any]:
        """All that decides a run's result, besides its data and seed."""
        return asdict(self)

    def run(self, judge: Judge, seed: int) -> Outcome:
        """Train once. An epoch's time is the run's, shared out by floating-point operations."""
        watch = _Stopwatch()
        fitted, held_out = judge.problems["train"].data, judge.problems["validation"].data
        with watch.running():
            network = baselines.fit_network(fitted, held_out, seed=seed, **asdict(self))
        flops, train, validation = network.history[["flops", "train", "validation"]].to_numpy().T
        total, progress = train + validation, []
        for epoch in np.unique(np.geomspace(1, len(total), _EPOCHS_KEPT).round().astype(int)) - 1:
            best = np.nanargmin(total[: epoch + 1])
            effort = {"flops": flops[epoch], "seconds": watch.seconds * flops[epoch] / flops[-1]}
            progress.append(
                {"step": epoch, **effort, "train": train[best], "validation": validation[best]}
            )
        return Outcome([judge.errors(network) | effort], progress)


@dataclass(frozen=True)
class Linear:
    """The model of `workbench.papers.baselines.linear`. It has no seed, so a study fits it once."""

    def settings(self) -> dict[str, Any]:
        """It has none."""
        return {}

    def run(self, judge: Judge, seed: int) -> Outcome:
        """Fit the model."""
        watch = _Stopwatch()
        with watch.running():
            model = baselines.linear(judge.problems["train"].data)
        return Outcome([_described(model, judge) | {"seconds": watch.seconds}])


Contender: TypeAlias = Evolved | Trained | Linear


def _described(model: Model, judge: Judge) -> Row:
    disturbed = any(each.disturbance for each in model.equations)
    lines = [model.plant(), *(writing.disturbance_lines(model) if disturbed else ())]
    return judge.errors(model) | {"size": model.size, "equation": "\n".join(lines)}
