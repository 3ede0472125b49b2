"""Lines of descent among systems: each is followed for as long as its climbs gain."""

from random import Random
from typing import NamedTuple

from workbench.fitting.constants import TUNING
from workbench.model.model import Model
from workbench.search.criterion import Key
from workbench.search.population import Candidate, Population

WHITENED, COARSE, WRITTEN = 1, 2, 4  # the flags in an island's number
AS_WRITTEN = "as written"  # the structure of a system that is bred from its own trees
_NODES_A_NUMBER = 3


class Descent(NamedTuple):
    """One child: a climb from `parent`, or from a founder, to at most so many `numbers` and
    `states`, and a size of `largest`.

    Each costs `thrift` times its usual price, and the first step may raise the cost by `slack`.
    """

    island: int
    generation: int
    numbers: int
    states: int
    largest: float
    parent: Candidate | None = None
    slack: float = 0.0
    thrift: float = 1.0

    @property
    def whitened(self) -> bool:
        """Whether the climb fits the error under its disturbance, and not as it is."""
        return bool(self.island & WHITENED)

    @property
    def is_written(self) -> bool:
        """Whether the parent's own trees are varied, and not a structure behind them."""
        return bool(self.island & WRITTEN or (self.parent and self.parent.structure == AS_WRITTEN))


class Bred(NamedTuple):
    """A plant, the `structure` that it came from, and what its complexity counts for.

    One that is not `sound` may only be bred from.
    """

    plant: Model
    structure: str
    charge: float
    sound: bool = True


def descents(
    models: Population,
    risk_of: Key,
    count: int,
    generation: int,
    largest: float,
    most: int,
    states: int,
    rng: Random,
) -> list[Descent]:
    """Go on with the lines that gained in their last climb, and else restart from a model or none.

    That is one of low risk or, under goals, as often one of the front.
    """
    ranked = sorted(models.candidates, key=risk_of)
    sound = [each for each in ranked if not each.diverged]
    most = int(min(most, largest / _NODES_A_NUMBER))
    plans = [
        Descent(each.traits.island, generation, most, states, largest, each)
        for each in ranked
        if each.traits.born == generation - 1 and each.traits.merit < 0
    ][: count + 1]
    while len(plans) < count:
        whitened, coarse = rng.random() < TUNING.whitened, rng.random() < TUNING.coarse
        plan = Descent(whitened * WHITENED + coarse * COARSE, generation, most, states, largest)
        if sound and rng.random() < TUNING.restarts:
            parent = sound[min(int(rng.expovariate(0.7)), len(sound) - 1)]
            if models.aims.goals and rng.random() < 0.5:
                parent = rng.choice(models.preferable.candidates)
            slack, thrift = TUNING.kick * rng.random(), 4.0 ** rng.expovariate(1.5)
            plan = plan._replace(parent=parent, slack=slack, thrift=thrift)
        plans.append(plan)
    return plans
