"""A report's parameters, which size its studies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench import storage
from workbench.data.columns import listed
from workbench.papers.cases import Case
from workbench.papers.studies import running
from workbench.papers.studies.contenders import Contender, Evolved, Trained
from workbench.papers.studies.results import Study
from workbench.papers.studies.scoring import Split
from workbench.search import methods

_RUNS, _DEFAULT_GENERATIONS = 20, 20
_QUICK_RUNS, _QUICK_POPULATION, _QUICK_GENERATIONS, _QUICK_EPOCHS = 2, 16, 4, 30


@dataclass(frozen=True)
class Plan:
    """Studies at their published sizes, or at `quick` ones. A size that is given overrides both.

    `population` and `generations` apply to the published methods only.
    """

    quick: bool = False
    case: str | None = None
    runs: int | None = None
    population: int | None = None
    generations: int | None = None
    seed: int = 0
    workers: int | None = None
    folder: storage.FilePath | None = None

    def cases(self, *names: str) -> list[str]:
        """Those of a report's cases that were asked for."""
        if self.case is not None and self.case not in names:
            raise ValueError(f"This report has the cases {listed(names)}, not {self.case!r}.")
        return [name for name in names if self.case in (None, name)]

    def evolved(
        self,
        name: str,
        population: int,
        generations: int,
        settings: Mapping[str, Any] | None = None,
        **aims: Any,
    ) -> Evolved:
        """A published method with its published size. `aims` are arguments of `Evolved`."""
        population = self._size(self.population, _QUICK_POPULATION, population)
        method = methods.method(name, population=population, **settings or {})
        return Evolved(
            method, self._size(self.generations, _QUICK_GENERATIONS, generations), **aims
        )

    def default(self, objectives: Sequence[str] = ("rmse", "size"), **aims: Any) -> Evolved:
        """The workbench's own method and choice of model, on one small budget for every case."""
        generations = 1 if self.quick else _DEFAULT_GENERATIONS
        return Evolved("default", generations, objectives, recommended=True, **aims)

    def trained(self, hidden: int, delay: int = 0) -> Trained:
        """A network of `hidden` units."""
        return Trained(hidden, _QUICK_EPOCHS if self.quick else None, delay)

    def run(
        self, case: Case | Split, contenders: Mapping[Any, Contender], max_lag: int | None = None
    ) -> Study:
        """The study of `contenders` on `case`."""
        return running.run(
            case,
            contenders,
            self._size(self.runs, _QUICK_RUNS, _RUNS),
            seed=self.seed,
            max_lag=max_lag,
            workers=self.workers,
            folder=self.folder,
        )

    def sweep(
        self, case: Case | Split, sizes: Iterable[int], delay: int = 0, max_lag: int | None = None
    ) -> Study:
        """The study of networks, each named by its number of hidden units."""
        sizes = list(sizes)[:: 3 if self.quick else 1]
        return self.run(case, {size: self.trained(size, delay) for size in sizes}, max_lag)

    def _size(self, given: int | None, quick: int, published: int) -> int:
        return given if given is not None else quick if self.quick else published

    def __repr__(self) -> str:
        runs = self._size(self.runs, _QUICK_RUNS, _RUNS)
        sizes = {"population": self.population, "generations": self.generations}
        changed = "".join(f", {name} {size}" for name, size in sizes.items() if size is not None)
        text = f"{runs} runs of each method from seed {self.seed}, at the"
        if self.quick:
            return f"{text} quick size{changed}. That is too little to judge any conclusion by."
        return f"{text} published sizes{changed and ', but with' + changed[1:]}."
