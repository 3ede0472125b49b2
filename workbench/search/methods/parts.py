"""What a method must supply to the one search loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from random import Random
from typing import Any, ClassVar, Generic, TypeVar

from workbench.checks import whole_number
from workbench.fitting.problem import Problem
from workbench.model.model import Model
from workbench.search.population import Candidate, Population

Job = TypeVar("Job")


class Breeder(ABC, Generic[Job]):
    """A method at work on one problem.

    It keeps no state that changes its results: each call depends only on its arguments, so a
    search repeats with any number of workers, and across save and load.
    """

    @abstractmethod
    def select(self, population: Population, generation: int, rng: Random) -> Sequence[Job]:
        """A plan for each child, such as its parents. The first population is empty."""

    @abstractmethod
    def breed(self, plan: Job, rng: Random) -> Candidate | None:
        """Vary and fit one child, or give None if it is not worth scoring. Runs in any thread."""

    @abstractmethod
    def survive(self, population: Population, offspring: Population, rng: Random) -> Population:
        """The next population."""

    def effort(self, plan: Job) -> int:
        """The models that are fitted to make the child of `plan`."""
        return 1

    def breeds(self, model: Model) -> bool:
        """Whether `model` can be bred from. Any other competes in the archive only."""
        return model.is_plain

    def adopt(self, model: Model) -> Candidate:
        """A user's own equation as a candidate."""
        return Candidate(model)

    def refocus(self, population: Population, archive: Population) -> Population:
        """The population to go on from when the aims change. By default the archive is passive."""
        return population

    def elites(self, models: Population) -> Sequence[int]:
        """The rows of `models` to archive even if they are dominated."""
        return ()


@dataclass(frozen=True)
class Method(ABC):
    """The settings of a way to search. Each is a number, a flag, text or a tuple of texts."""

    name: ClassVar[str]
    population: int

    def __post_init__(self) -> None:
        whole_number("population", self.population, 2, 100_000)
        for setting, value in asdict(self).items():
            if isinstance(value, list):
                object.__setattr__(self, setting, tuple(value))

    @abstractmethod
    def breeder(self, problem: Problem, seed: int) -> Breeder[Any]:
        """Set the method to work on `problem`, or raise a ValueError if it does not suit it."""

    def to_dict(self) -> dict[str, Any]:
        """The method in types that JSON can hold."""
        return {"name": self.name, "settings": asdict(self)}


METHODS: dict[str, type[Method]] = {}
"""Every method by its name."""

Chosen = TypeVar("Chosen", bound=type[Method])


def declare(kind: Chosen) -> Chosen:
    """Make a method available under its name."""
    METHODS[kind.name] = kind
    return kind


def method(name: str = "default", **settings: Any) -> Method:
    """The method called `name`, with any of its settings changed."""
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"There is no method {name!r}. The names are: {', '.join(METHODS)}.")
    known = [each.name for each in fields(METHODS[name])]
    if unknown := [setting for setting in settings if setting not in known]:
        raise ValueError(f"{name!r} has no setting {unknown[0]!r}; it has {', '.join(known)}.")
    return METHODS[name](**settings)


def from_dict(saved: Mapping[str, Any]) -> Method:
    """The method that `Method.to_dict` wrote."""
    return method(saved["name"], **saved["settings"])
