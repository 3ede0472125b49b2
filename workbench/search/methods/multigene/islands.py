"""Small populations that evolve apart, each towards the model that should generalise best.

There are four kinds. An island either feeds the output back or builds on filters alone. It fits,
and ranks its members by, either the plain free-run error or the whitened one, which stops a model
from chasing slow disturbances. An island that has stalled gives its place to a new one of its kind.

An island's number is KINDS times the generation in which it was founded, plus its kind.
"""

import math
from collections.abc import Iterable

from workbench.fitting.constants import TUNING
from workbench.search.criterion import Key
from workbench.search.population import Candidate, Population

FRONT = -1  # the island of the models that are bred for the front
KINDS = 4


def feeds_back(island: int) -> bool:
    """Whether the models of this island may read their own output."""
    return island % KINDS < 2


def whitens(island: int) -> bool:
    """Whether this island fits the whitened error."""
    return island % 2 == 1


def island_of(candidate: Candidate) -> int:
    """The number of the island that bred `candidate`."""
    return candidate.traits.island


def living(models: Population) -> list[list[Candidate]]:
    """For each kind, the best members of its newest island: of those within the goals, if any."""
    found: dict[int, list[Candidate]] = {}
    for candidate in sorted(models.candidates, key=lambda each: each.traits.merit):
        found.setdefault(island_of(candidate), []).append(candidate)
    newest = {island % KINDS: found[island] for island in sorted(found) if island != FRONT}
    within = set(models.within_goals().candidates)
    groups = (newest.get(kind, []) for kind in range(KINDS))
    return [
        distinct([m for m in members if m in within] or members)[: TUNING.island_size]
        for members in groups
    ]


def has_stalled(members: list[Candidate], generation: int) -> bool:
    """Whether an island has no members, or its best one has stood for too long."""
    return not members or generation - members[0].traits.born > TUNING.island_patience


def shares(models: Population, risk_of: Key) -> list[float]:
    """Each kind's share of the islands' children: more for those that have done better."""
    best = [math.inf] * KINDS
    for candidate in models.candidates:
        if (island := island_of(candidate)) != FRONT:
            best[island % KINDS] = min(best[island % KINDS], risk_of(candidate))
    behind = [risk - min(best) if risk < math.inf else 0.0 for risk in best]
    weights = [TUNING.island_floor + math.exp(-gap / TUNING.island_gap) for gap in behind]
    return [weight / sum(weights) for weight in weights]


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The first candidate of each structure."""
    firsts: dict[float, Candidate] = {}
    for candidate in candidates:
        firsts.setdefault(candidate.traits.shape, candidate)
    return list(firsts.values())


def ladder(candidates: Iterable[Candidate], trait: Key) -> list[Candidate]:
    """The candidates that no smaller one beats on `trait`, from the smallest up."""
    rungs: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: (each.model.size, trait(each))):
        if not rungs or trait(each) < trait(rungs[-1]):
            rungs.append(each)
    return rungs
