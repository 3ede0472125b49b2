"""The one search loop, which code, panels and the command line all drive."""

import math
import numbers
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, Self

import numpy as np
import pandas as pd

from workbench import methods, storage
from workbench.caching import cached
from workbench.compiling import clock
from workbench.data import Dataset
from workbench.fitting.linear import best_linear
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import tuned_terms
from workbench.model import Model, whole_number
from workbench.objectives import Trial, Wanted, resolve
from workbench.population import Aims, Candidate, Population
from workbench.preferences import Goal, check_goals
from workbench.search import progress, saving
from workbench.search.archive import archived
from workbench.search.choice import Chooser, Recommendation
from workbench.search.state import Change, Milestone, State
from workbench.search.workers import Batch, available_cores

Objectives = Iterable[Wanted]
Scored = tuple[Candidate, list[float]]


class Search:
    """A multi-objective search for equations, which can be steered between any two generations.

    Args:
        data: All that the search sees.
        objectives: Those to rank, by name or as objects.
        goals: The first goals; `prefer` changes them.
        monitor: Objectives to compute and show, but not to rank.
        method: A name, or `workbench.method(name, ...)` to change its settings.
        max_lag: The largest lag. By default 30, or what the data suggest.
        feedthrough: Whether `u[k]` may act on `y[k]`.
        seed: Fixes the result, for any number of workers. By default one is drawn.
        workers: Threads. By default, one for each core.
        checkpoint: The file to which a run saves itself each minute: by default one in the
            user's state folder, and none if False.
    """

    def __init__(
        self,
        data: Dataset,
        objectives: Objectives = ("rmse", "size"),
        *,
        goals: Iterable[Goal] = (),
        monitor: Objectives = (),
        method: str | methods.Method = "default",
        max_lag: int | None = None,
        feedthrough: bool = True,
        seed: int | None = None,
        workers: int | None = None,
        checkpoint: storage.FilePath | bool = True,
    ) -> None:
        aims = Aims(resolve(objectives), resolve(monitor))
        aims = replace(aims, goals=check_goals(goals, aims.ranked_names))
        self.data, self.problem = data, Problem(data, max_lag, feedthrough)
        self.method = method if isinstance(method, methods.Method) else methods.method(method)
        self.seed = secrets.randbelow(2**31) if seed is None else whole_number("seed", seed, 0)
        self.workers = whole_number("workers", available_cores() if workers is None else workers, 1)
        self.checkpoint = checkpoint
        self.interrupted = False
        self._breeder = self.method.breeder(self.problem, self.seed)
        self._check(aims)
        nobody = Population.of([], aims)
        self.state = State(nobody, nobody, (Change(0, aims),))
        self._changing, self._running = threading.RLock(), threading.Lock()
        self._suspended: tuple[State, Batch[Scored | None]] | None = None

    @property
    def generation(self) -> int:
        """The number of generations so far."""
        return self.state.generation

    @property
    def goals(self) -> tuple[Goal, ...]:
        """The goals in force."""
        return self.state.aims.goals

    @property
    def population(self) -> Population:
        """The models that the next generation is bred from."""
        return self.state.population

    @property
    def archive(self) -> Population:
        """Every model so far that some goals would prefer, and those that may generalise best."""
        return self.state.archive

    @property
    def front(self) -> Population:
        """The archived models to which none is preferable under the goals in force."""
        return self.state.archive.preferable

    @property
    def log(self) -> tuple[Change, ...]:
        """The first aims and every change since, from which `replay` repeats the search."""
        return self.state.log

    @property
    def timeline(self) -> tuple[Milestone, ...]:
        """The front's scores at up to 128 evenly spaced generations."""
        return self.state.timeline

    @cached
    def linear(self) -> Model:
        """A linear model of the same data, as a yardstick."""
        return best_linear(self.problem)

    def history(self) -> pd.DataFrame:
        """For each milestone, the effort so far and the front's lowest score on each objective."""
        rows = [
            {
                "generation": each.generation,
                "evaluations": each.evaluations,
                "seconds": each.seconds,
            }
            | dict(zip(each.aims.names, each.scores.min(axis=0, initial=np.inf), strict=True))
            for each in self.timeline
        ]
        return pd.DataFrame(rows)

    def run(
        self,
        generations: int | None = None,
        *,
        seconds: float | None = None,
        stop: Callable[[], bool] | None = None,
        show_progress: bool = True,
    ) -> Self:
        """Go on for `generations` more, for `seconds`, or until `stop()`, whichever comes first.

        With none of them, run for 10 seconds. Time spent compiling does not count, and the first
        generation always finishes unless `stop` says otherwise. `stop` is asked before each child,
        from any thread. An interrupt ends the run early, sets `interrupted`, and loses nothing.
        """
        wanted = math.inf if generations is None else whole_number("generations", generations, 0)
        if seconds is None:
            seconds = 10.0 if generations is None and stop is None else math.inf
        if not isinstance(seconds, numbers.Real) or not seconds >= 0:
            raise ValueError(f"seconds must be a number from 0, not {seconds!r}.")
        first, began = self.generation, clock()

        def suspend() -> bool:
            late = self.generation > 0 and clock() - began >= seconds
            return late or (stop is not None and stop())

        if not self._running.acquire(blocking=False):
            raise ValueError("The search is already running. Pause it first.")
        self.interrupted, saved = False, began
        try:
            with (
                ThreadPoolExecutor(self.workers) as pool,
                progress.progress_bar(show_progress) as show,
            ):
                while self.generation - first < wanted and not suspend():
                    self._advance(pool, suspend)
                    done = (self.generation - first) / wanted
                    show(max(done, (clock() - began) / (seconds or 1.0)), self.state)
                    if clock() - saved > progress.CHECKPOINT_SECONDS:
                        self._save_checkpoint()
                        saved = clock()
        except KeyboardInterrupt:
            self.interrupted = True
            progress.tell(f"Paused after generation {self.generation}; run() goes on from there.")
        finally:
            self._running.release()
        return self

    def step(self) -> Self:
        """Advance one generation under the goals now in force."""
        return self.run(1, show_progress=False)

    def _advance(self, pool: ThreadPoolExecutor, suspend: Callable[[], bool]) -> None:
        """One generation: select, breed and score, then survive and archive."""
        state, breeder, began = self.state, self._breeder, clock()
        if self._suspended is None or self._suspended[0] is not state:
            plans = breeder.select(
                state.population, state.generation, self._random(state, "select")
            )
            self._suspended = state, Batch(partial(self._child, state, plans), len(plans))
        batch = self._suspended[1]
        children = batch.finish(pool, self.workers, lambda: self.state is not state or suspend())
        if children is None:
            return
        offspring = Population.of(filter(None, children), state.aims)
        following = replace(
            state,
            population=breeder.survive(state.population, offspring, self._random(state, "survive")),
            archive=archived(state.archive, offspring, breeder),
            generation=state.generation + 1,
            evaluations=state.evaluations + len(children),
            flops=state.flops + sum(child.flops for child in offspring.candidates),
            seconds=state.seconds + clock() - began,
        ).with_milestone()
        with self._changing:
            if self.state is state:  # otherwise it was steered meanwhile, and is bred again
                self.state = following

    def _child(self, state: State, plans: Any, number: int) -> Scored | None:
        with np.errstate(all="ignore"):
            child = self._breeder.breed(plans[number], self._random(state, number))
            return child and self._scored(child, state.aims)

    def _random(self, state: State, purpose: object) -> Random:
        return Random(f"{self.seed} {state.generation} {purpose}")

    def _scored(self, candidate: Candidate, aims: Aims) -> Scored:
        origin = replace(self.problem.origin, objectives=tuple(aims.ranked_names))
        candidate = replace(candidate, model=replace(candidate.model, origin=origin))
        trial = Trial(candidate.model, self.problem, candidate.genes)
        return candidate, [objective.score(trial) for objective in aims.objectives]

    def _check(self, aims: Aims) -> None:
        """Let each objective refuse this data now, rather than in the middle of a run."""
        for objective in aims.objectives:
            objective.check(self.problem)

    def prefer(self, goals: Iterable[Goal]) -> Self:
        """Replace the goals. The front changes at once, and the next generation works to them."""
        with self._changing:
            aims = self.state.aims
            return self._steer(replace(aims, goals=check_goals(goals, aims.ranked_names)))

    def set_objectives(
        self, objectives: Objectives, monitor: Objectives = (), goals: Iterable[Goal] | None = None
    ) -> Self:
        """Replace the ranked and the monitored objectives, and score the archive on the new ones.

        Unless `goals` are given, those on objectives that are still ranked stay in force.
        """
        aims = Aims(resolve(objectives), resolve(monitor))
        self._check(aims)
        with self._changing:
            if goals is None:
                goals = [goal for goal in self.goals if goal.objective in aims.ranked_names]
            return self._steer(replace(aims, goals=check_goals(goals, aims.ranked_names)))

    def add(self, *equations: Model | str, refit: bool = True) -> Self:
        """Put equations of your own into the search, with their numbers fitted unless told not."""
        models = [self.problem.adopt(equation) for equation in equations]
        for model in models:
            lags = [lag for name, lag in model.signals if name != model.output]
            if (
                model.max_lag > self.problem.max_lag
                or min(lags, default=1) < self.problem.first_lag
            ):
                raise ValueError(
                    f"This search's lags run from {self.problem.first_lag} to "
                    f"{self.problem.max_lag}, and those of {model!r} do not fit in."
                )
        if refit:
            models = [self.problem.model(tuned_terms(self.problem, each.terms)) for each in models]
        for model in models:
            model.residuals(self.data)  # names the row, if it diverges
        with self._changing:
            return self._steer(self.state.aims, tuple(models))

    def _steer(self, aims: Aims, added: tuple[Model, ...] = ()) -> Self:
        state, breeder = self.state, self._breeder
        with np.errstate(all="ignore"):
            population, archive = (
                self._rescored(s, aims) for s in (state.population, state.archive)
            )
            new = Population.of([self._scored(breeder.adopt(each), aims) for each in added], aims)
        archive = archived(archive, population.joined(new), breeder)
        population = breeder.refocus(population, archive).joined(new)
        log = (*state.log, Change(state.generation, aims, added))
        self.state = replace(state, population=population, archive=archive, log=log)
        return self

    def _rescored(self, models: Population, aims: Aims) -> Population:
        scores = np.empty((len(models), len(aims.names)))
        fresh = [i for i, each in enumerate(aims.objectives) if each not in models.aims.objectives]
        for i in set(range(len(aims.names))) - set(fresh):
            scores[:, i] = models.column(aims.names[i])
        for row, candidate in zip(scores, models.candidates if fresh else (), strict=False):
            trial = Trial(candidate.model, self.problem, candidate.genes)
            row[fresh] = [aims.objectives[i].score(trial) for i in fresh]
        return Population(models.candidates, scores, aims)

    def replay(self) -> "Search":
        """A new search that repeats this one from its seed and log, and ends on the same front."""
        state = self.state
        again = self._fresh(self.data, state.log[0].aims, self._settings(), self.workers)
        for change in state.log[1:]:
            again.run(change.generation - again.generation)._steer(change.aims, change.added)
        return again.run(state.generation - again.generation)

    def recommend(self) -> Recommendation:
        """The model to use on new data under the goals in force, with the reasons."""
        return self._chooser.choose(self.archive)

    def best(self) -> Model:
        """The model of `recommend`: chosen to generalise, and so not always the front's closest."""
        return self.recommend().model

    @cached
    def _chooser(self) -> Chooser:
        return Chooser(self.problem, self.linear)

    def save(self, path: storage.FilePath) -> None:
        """Write the search and its data to a JSON file, from which `workbench.load` goes on."""
        content = {"data": self.data.to_dict(), "settings": self._settings()}
        storage.write(path, "search", content | saving.state_to_dict(self.state))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Search":
        """The search that `save` wrote."""
        data = Dataset.from_dict(saved["data"])
        search = cls._fresh(data, Aims(resolve("size")), saved["settings"], None)
        search.state = saving.state_from_dict(saved, search.problem)
        return search

    def _settings(self) -> dict[str, Any]:
        return {
            "method": self.method.to_dict(),
            "max_lag": self.problem.max_lag,
            "feedthrough": self.problem.feedthrough,
            "seed": self.seed,
        }

    @classmethod
    def _fresh(cls, data: Dataset, aims: Aims, settings: Any, workers: int | None) -> "Search":
        settings = settings | {"method": methods.from_dict(settings["method"]), "workers": workers}
        return cls(data, aims.ranked, monitor=aims.monitored, goals=aims.goals, **settings)

    def _save_checkpoint(self) -> None:
        try:
            if self.checkpoint is True:
                name = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(3)}"
                self.checkpoint = progress.private_checkpoint(name)
                progress.tell(f"This run saves itself each minute to {self.checkpoint}")
            if not isinstance(self.checkpoint, bool):
                self.save(Path(self.checkpoint))
        except (OSError, ValueError) as error:
            progress.tell(f"The run goes on, but could not save its checkpoint: {error}")

    def __repr__(self) -> str:
        goals = ", ".join(map(str, self.goals)) or "no goals"
        return (
            f"Search for {self.data.output!r} ({self.method.name}, seed {self.seed}): generation "
            f"{self.generation}, {len(self.front)} models on the front, {goals}"
        )
