"""Small populations that evolve apart, each towards the model that should generalise best.

Half of them fit the plain free-run error. The others first whiten it, which stops a model from
chasing slow disturbances. A tribe that has stalled gives its place to a new one.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workbench.fitting.criteria import criterion, effective_count
from workbench.population import Candidate

FRONT = 0  # the tribe of models that are bred for the front


def loss(candidate: Candidate, whitened: bool) -> float:
    """The variance of the free-run errors, or of what a first-order noise model leaves of them."""
    variance, correlation = candidate.traits["variance"], candidate.traits["correlation"]
    return variance * (1 - correlation**2) if whitened else variance


def by_merit(members: Sequence[Candidate], whitened: bool, count: int) -> list[Candidate]:
    """`members` from the most promising to the least, each structure once."""
    if members and not whitened:
        closest = min(members, key=lambda each: loss(each, False))
        count = round(effective_count(count, closest.traits["correlation"]))
    ordered = sorted(members, key=lambda each: criterion(loss(each, whitened), each.model, count))
    distinct: dict[float, Candidate] = {}
    for member in ordered:
        distinct.setdefault(member.traits["shape"], member)
    return list(distinct.values())


class Ladder(NamedTuple):
    """The models that no smaller one beats: rising `sizes`, with falling `losses`."""

    rungs: list[Candidate]
    sizes: list[int]
    losses: list[float]

    @classmethod
    def of(cls, members: Iterable[Candidate], whitened: bool) -> "Ladder":
        """The ladder of `members`."""
        ladder = cls([], [], [])
        for member in sorted(members, key=lambda each: (each.model.size, loss(each, whitened))):
            if loss(member, whitened) < ladder.bar(member.model.size):
                ladder.rungs.append(member)
                ladder.sizes.append(member.model.size)
                ladder.losses.append(loss(member, whitened))
        return ladder

    def bar(self, size: int) -> float:
        """The lowest loss of any model up to `size`."""
        rung = bisect_right(self.sizes, size)
        return self.losses[rung - 1] if rung else math.inf
