"""The one search loop, which code, panels and the command line all drive."""

import math
import numbers
import secrets
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from workbench import storage
from workbench.caching import cached
from workbench.checks import whole_number
from workbench.compiling import working_seconds
from workbench.data import Dataset
from workbench.data.columns import listed
from workbench.fitting import refitting, shapes
from workbench.fitting.linear_models import best_linear
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import equation_noise, tuned_terms
from workbench.model.model import Model
from workbench.search import methods, saving
from workbench.search.checkpoints import Checkpoint
from workbench.search.choice import Chooser
from workbench.search.evolution import Birth, Evolution
from workbench.search.objectives import Wanted, resolve
from workbench.search.population import Aims, Population
from workbench.search.preferences import Goal
from workbench.search.progress import progress_bar, tell
from workbench.search.recommendation import Recommendation
from workbench.search.state import Change, Milestone, State
from workbench.search.workers import Batch, available_cores, deferred_interrupt

Objectives = Iterable[Wanted]
Stop = Callable[[], bool]


def _never() -> bool:
    return False


class Search:
    """A multi-objective search for equations, which can be steered between any two generations.

    Args:
        data: All that the search sees.
        objectives: Those to rank, by name, as objects, or as functions of (model, data). By
            default the error that the `loss` is of, and the size.
        template: Equations with `unknown` parts. The search then only fills those in.
        loss: Whether fits minimise the "squared" or the "absolute" errors.
        goals: The first goals; `prefer` changes them.
        monitor: Objectives to compute and show, but not to rank.
        method: A name, or `workbench.method(name, ...)` to change its settings.
        max_lag: The largest lag. By default 30, or what the data suggest.
        feedthrough: Whether `u[k]` may act on `y[k]`.
        seed: Fixes the result, for any number of workers. By default one is drawn.
        workers: Threads. By default, one for each core.
        checkpoint: The file to which the search saves itself each minute and after each run. By
            default one in the user's state folder, once it has run for a minute; none if False.
    """

    def __init__(
        self,
        data: Dataset,
        objectives: Objectives | None = None,
        *,
        template: str | None = None,
        loss: str = "squared",
        goals: Iterable[Goal] = (),
        monitor: Objectives = (),
        method: str | methods.Method = "default",
        max_lag: int | None = None,
        feedthrough: bool = True,
        seed: int | None = None,
        workers: int | None = None,
        checkpoint: storage.FilePath | bool = True,
    ) -> None:
        self.data, self.problem = data, Problem(data, max_lag, feedthrough, None, loss, template)
        if objectives is None:
            objectives = ("absolute_error" if loss == "absolute" else "rmse", "size")
        if data.outputs[1:] and not data.dynamic and template is None:
            raise ValueError(
                f"Steady states of {listed(data.outputs)} share no hidden state, so search for "
                f"each output alone, as with data.only({data.output!r})."
            )
        self.method = method if isinstance(method, methods.Method) else methods.method(method)
        if (template, loss) != (None, "squared") and not isinstance(self.method, methods.Multigene):
            raise ValueError("Only the default method takes a template or an absolute loss.")
        self.seed = secrets.randbelow(2**31) if seed is None else whole_number("seed", seed, 0)
        self.workers = whole_number("workers", available_cores() if workers is None else workers, 1)
        self.interrupted = False
        self.state = State.first(self._aims(objectives, monitor).with_goals(goals))
        self._evolution = Evolution(self.method, self.problem, self.seed)
        self._checkpoint = Checkpoint(checkpoint)
        self._changing, self._running = threading.RLock(), threading.Lock()
        self._brood: tuple[State, Batch[Birth]] | None = None  # kept while suspended
        self._unbooked = 0.0  # seconds of work since the last whole generation

    @property
    def generation(self) -> int:
        """The number of generations so far."""
        return self.state.generation

    @property
    def running(self) -> bool:
        """Whether a run is going on, in any thread."""
        return self._running.locked()

    @property
    def template(self) -> str | None:
        """The text whose unknown parts the search fills in, if it has one."""
        return self.problem.template.text if self.problem.template else None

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

    @property
    def checkpoint(self) -> Path | None:
        """The file to which the search saves itself, once it has one."""
        place = self._checkpoint.place
        return place if isinstance(place, Path) else None

    @cached
    def linear(self) -> Model:
        """A linear model of the same data, as a yardstick."""
        return best_linear(self.problem)

    def history(self) -> pd.DataFrame:
        """For each milestone, the effort so far and the front's lowest score on each objective."""
        return self.state.history()

    def run(
        self,
        generations: int | None = None,
        *,
        seconds: float | None = None,
        stop: Stop | None = None,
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
        if not isinstance(seconds, numbers.Real) or not float(seconds) >= 0:
            raise ValueError(f"seconds must be a number from 0, not {seconds!r}.")
        if stop is not None and not callable(stop):
            raise ValueError(f"stop must be a function that returns True to pause, not {stop!r}.")
        if show_progress and not self.generation and (doubt := self.data.doubt):
            tell(f"{doubt} On the command line, that is --static.")
        try:
            self._run(wanted, float(seconds), stop or _never, show_progress)
        except KeyboardInterrupt:
            self.interrupted = True
            tell(f"Interrupted after generation {self.generation}; nothing is lost.")
        self._checkpoint.keep(self.state, self.save, ending=True)
        return self

    def step(self) -> Self:
        """Advance one generation under the goals now in force. An interrupt is raised again."""
        self._run(1)
        return self

    def _run(
        self, wanted: float, seconds: float = math.inf, stop: Stop = _never, shown: bool = False
    ) -> None:
        if not self._running.acquire(blocking=False):
            raise ValueError("The search is already running. Pause it first.")
        try:
            self.interrupted, first, began = False, self.generation, working_seconds()
            over = threading.Event()  # so that `stop` need say so only once
            with (
                deferred_interrupt() as interrupted,
                ThreadPoolExecutor(self.workers) as pool,
                progress_bar(shown) as show,
            ):

                def suspend() -> bool:
                    late = self.generation > 0 and working_seconds() - began >= seconds
                    if late or interrupted() or stop():
                        over.set()
                    return over.is_set()

                while self.generation - first < wanted and not suspend():
                    self._advance(pool, suspend)
                    done = (self.generation - first) / wanted
                    show(max(done, (working_seconds() - began) / (seconds or 1.0)), self.state)
                    self._checkpoint.keep(self.state, self.save)
        finally:
            self._running.release()

    def _advance(self, pool: ThreadPoolExecutor, suspend: Stop) -> None:
        """Breed one generation, or as much of it as fits before `suspend` or new steering."""
        state, began = self.state, working_seconds()
        if self._brood is None or self._brood[0] is not state:
            self._brood = state, self._evolution.brood(state)
        children = self._brood[1].finish(
            pool, self.workers, lambda: self.state is not state or suspend()
        )
        following = None if children is None else self._evolution.following(state, children)
        self._unbooked += working_seconds() - began
        with self._changing:
            if following and self.state is state:  # else it was steered, and is bred again
                following = replace(following, seconds=state.seconds + self._unbooked)
                self.state, self._unbooked, self._brood = following.with_milestone(), 0.0, None

    def prefer(self, goals: Iterable[Goal]) -> Self:
        """Replace the goals. The front changes at once, and the next generation works to them."""
        with self._changing:
            return self._steer(self.state.aims.with_goals(goals))

    def set_objectives(
        self, objectives: Objectives, monitor: Objectives = (), goals: Iterable[Goal] | None = None
    ) -> Self:
        """Replace the ranked and the monitored objectives, and score the archive on the new ones.

        Unless `goals` are given, those on objectives that are still ranked stay in force.
        """
        aims = self._aims(objectives, monitor)
        with self._changing:
            kept = [goal for goal in self.goals if goal.objective in aims.ranked_names]
            return self._steer(aims.with_goals(kept if goals is None else goals))

    def add(self, *equations: Model | str, refit: bool = True) -> Self:
        """Put equations of your own into the search, with their numbers fitted unless told not.

        Each is scored and competes for the front. Those that the method `breeds` are bred from.
        With a template, give a guess at its unknown parts, as in "def f(x) = 0.3*sqrt(x)".
        """
        models = tuple(self._admitted(equation, refit) for equation in equations)
        with self._changing:
            return self._steer(self.state.aims, models)

    def breeds(self, model: Model) -> bool:
        """Whether the method can breed from a model like this one."""
        return self._evolution.breeds(model)

    def _admitted(self, equation: Model | str, refit: bool) -> Model:
        problem, template = self.problem, self.problem.template
        model = problem.adopt(template.completed(equation) if template else equation)
        if template or not (plant := model.without_disturbances()).is_plain:
            if refit:
                model = refitting.fitted(model, self.data, problem.warmup, "auto", problem.loss)
                model = problem.adopt(model)
        elif all(problem.first_lag <= lag <= problem.max_lag for _, lag in plant.signals):
            if refit or model.is_plain or not self.breeds(model):
                terms = tuned_terms(problem, plant.terms) if refit else plant.terms
                model = problem.model(terms, equation_noise(problem, problem.assemble(terms)))
        else:
            raise ValueError(
                f"This search's lags run from {problem.first_lag} to {problem.max_lag}, and those "
                f"of {plant!r} do not fit in."
            )
        model.residuals(self.data)  # names the row, if it diverges
        if template and (lacking := shapes.lacking(template, model, model.along(self.data))):
            raise ValueError(f"As fitted, {lacking} over the range of the data.")
        return model

    def _aims(self, objectives: Objectives, monitor: Objectives) -> Aims:
        """Let each objective refuse this data now, rather than in the middle of a run."""
        aims = Aims(resolve(objectives), resolve(monitor))
        for objective in aims.objectives:
            objective.check(self.problem)
        return aims

    def _steer(self, aims: Aims, added: tuple[Model, ...] = ()) -> Self:
        if added or aims != self.state.aims:
            self.state = self._evolution.steered(self.state, Change(self.generation, aims, added))
        return self

    def replay(self) -> "Search":
        """A new search that repeats this one from its seed and log, and ends on the same front."""
        state, settings = self.state, self._settings()
        again = Search(
            self.data, method=self.method, workers=self.workers, checkpoint=False, **settings
        )
        again.state = State.first(state.log[0].aims)
        for change in state.log[1:]:
            again._run(change.generation - again.generation, shown=True)
            again.state = again._evolution.steered(again.state, change)
        again._run(state.generation - again.generation, shown=True)
        return again

    def recommend(self) -> Recommendation:
        """The model to use on new data under the goals in force, with the reasons."""
        if self.template and self.generation and not len(self.archive):
            raise ValueError(
                "The template has diverged from every start so far. Check its signs and starting "
                "numbers, give its states limits, or run longer."
            )
        return self._chooser.choose(self.archive)

    def best(self) -> Model:
        """The model of `recommend`: chosen to generalise, and so not always the front's closest."""
        return self.recommend().model

    @cached
    def _chooser(self) -> Chooser:
        return Chooser(self.problem, self.linear)

    def save(self, path: storage.FilePath) -> None:
        """Write the search and its data to a JSON file, from which `workbench.load` goes on."""
        storage.write(path, "search", self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The search and its data in types that JSON can hold, exactly."""
        settings = self._settings() | {"method": self.method.to_dict()}
        return {
            "settings": settings,
            **saving.state_to_dict(self.state, self.problem),
            "data": self.data.to_dict(),
        }

    @classmethod
    def from_dict(
        cls, saved: dict[str, Any], workers: int | None = None, checkpoint: bool = True
    ) -> Self:
        """The search that `to_dict` wrote."""
        settings = saved["settings"]
        search = cls(
            Dataset.from_dict(saved["data"]),
            method=methods.from_dict(settings["method"]),
            max_lag=settings["max_lag"],
            feedthrough=settings["feedthrough"],
            seed=settings["seed"],
            template=settings.get("template"),
            loss=settings.get("loss", "squared"),
            workers=workers,
            checkpoint=checkpoint,
        )
        search.state = search._checkpoint.saved = saving.state_from_dict(saved, search.problem)
        return search

    def _settings(self) -> dict[str, Any]:
        problem = self.problem
        return {
            "max_lag": problem.max_lag,
            "feedthrough": problem.feedthrough,
            "seed": self.seed,
            "template": self.template,
            "loss": problem.loss,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        saves = self._checkpoint.place is not False  # a copy never shares its original's file
        return type(self).from_dict, (self.to_dict(), self.workers, saves)

    def __repr__(self) -> str:
        goals = ", ".join(map(str, self.goals)) or "no goals"
        return (
            f"Search for {listed(self.data.outputs)} ({self.method.name}, seed {self.seed}): "
            f"generation {self.generation}, {len(self.front)} models on the front, {goals}"
        )
