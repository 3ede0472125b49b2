"""Small populations that evolve apart, each towards the model that should generalise best.

There are four kinds. A tribe either may feed the output back or builds on filters alone. It fits
either the plain free-run error or the whitened one, which stops a model from chasing slow
disturbances. A tribe that has stalled gives its place to a new one of its kind.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from workbench.fitting import criteria
from workbench.kernels.program import Program
from workbench.population import Candidate, Population

FRONT = -1  # the tribe of the models that are bred for the front
KINDS = 4
_PATIENCE = 8  # generations


class Tribe(NamedTuple):
    """A tribe's `members`, best first, and what complexity costs them. `number` tells its kind."""

    number: int
    whitened: bool
    members: list[Candidate]
    rate: float

    @classmethod
    def of(cls, number: int, members: Sequence[Candidate], count: int, dense: bool) -> Self:
        """The tribe of `members`, each structure once, fitted to `count` rows."""
        whitened = dense and number % 2 == 1

        def loss(member: Candidate) -> float:
            variance, correlation = member.traits["variance"], member.traits["correlation"]
            return criteria.whitened_variance(variance, correlation * whitened)

        correlated = dense and members and not whitened
        correlation = min(members, key=loss).traits["correlation"] if correlated else 0.0
        rate = criteria.rate(criteria.effective_count(count, correlation))
        ordered = sorted(members, key=lambda m: math.log(loss(m)) + rate * m.traits["complexity"])
        return cls(number, whitened, distinct(ordered), rate)

    def has_stalled(self, generation: int) -> bool:
        """Whether its best member has stood for too long."""
        return generation - self.members[0].traits["born"] > _PATIENCE


def feeds_back(number: int) -> bool:
    """Whether the models of this tribe may read their own output."""
    return number == FRONT or number % KINDS < 2


def living(models: Population, count: int, dense: bool) -> dict[int, Tribe]:
    """The newest tribe of each kind. Members within the goals, if it has any, stand for it."""
    found: dict[int, list[Candidate]] = {}
    for candidate in models.candidates:
        found.setdefault(int(candidate.traits["tribe"]), []).append(candidate)
    newest = {number % KINDS: number for number in sorted(found) if number != FRONT}
    within = set(models.within_goals().candidates)
    return {
        kind: Tribe.of(n, [m for m in found[n] if m in within] or found[n], count, dense)
        for kind, n in newest.items()
    }


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The first candidate of each structure."""
    firsts: dict[float, Candidate] = {}
    for candidate in candidates:
        firsts.setdefault(candidate.traits["shape"], candidate)
    return list(firsts.values())


def ladder(candidates: Iterable[Candidate], trait: str) -> list[Candidate]:
    """The candidates that no smaller one beats on `trait`, from the smallest up."""
    rungs: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: (each.model.size, each.traits[trait])):
        if not rungs or each.traits[trait] < rungs[-1].traits[trait]:
            rungs.append(each)
    return rungs


class FrontPrice:
    """A price at which a model's cost is negative only if no smaller one has a lower error."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        rungs = ladder(candidates, "variance")
        self._sizes = [rung.model.size for rung in rungs]
        self._prices = [-math.log(rung.traits["variance"]) for rung in rungs]
        self._prices.insert(0, self._prices[0] - 10.0)

    def __call__(self, size: int, _: Program) -> float:
        """The price of a model of this size."""
        return self._prices[bisect_right(self._sizes, size)]
