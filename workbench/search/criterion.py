"""Which of a candidate's two criteria counts, among its rivals."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from workbench.caching import remembering
from workbench.fitting.problem import Problem
from workbench.fitting.risk import misfits
from workbench.search.population import Candidate

Key = Callable[[Candidate], float]
RISK: Key = attrgetter("traits.risk")
HEDGED: Key = attrgetter("traits.hedged")


class Criterion:
    """The likelihood counts if the likeliest model passes its test, and else it is hedged."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._misfits = problem, remembering(self._tested, 256)

    def _tested(self, candidate: Candidate) -> bool:
        plant = candidate.model.without_disturbances(keep_means=True)
        return not candidate.traits.held and misfits(self._problem, self._problem.program(plant))

    def among(self, candidates: Iterable[Candidate]) -> Key:
        """The figure by which to compare these candidates."""
        likeliest = min((each for each in candidates if not each.diverged), key=RISK, default=None)
        return HEDGED if likeliest and self._misfits(likeliest) else RISK
