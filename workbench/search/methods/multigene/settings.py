"""The settings of the default method."""

from dataclasses import dataclass
from typing import ClassVar

from workbench.checks import whole_number
from workbench.fitting.problem import Problem
from workbench.model.primitives import OPERATIONS
from workbench.search.methods.multigene.breeder import MultigeneBreeder
from workbench.search.methods.multigene.planning import Limits
from workbench.search.methods.parts import Method, declare


@declare
@dataclass(frozen=True)
class Multigene(Method):
    """A bias plus weighted genes, with every number tuned to the free-run error.

    `population` children are bred in each generation, each the best of 16 fitted variations.
    Models are built from sums and the `primitives`, with at most `max_size` nodes and
    `max_parameters` tuned numbers. Repeated products are written as powers, and `abs` and squares
    also guard the arguments of roots, logarithms and ratios.
    """

    name: ClassVar[str] = "default"
    population: int = 20
    primitives: tuple[str, ...] = (
        *("mul", "div", "square", "cube", "sqrt", "abs", "exp", "log"),
        *("tanh", "ramp", "min", "max", "lowpass", "resonance"),
    )
    max_size: int = 250
    max_parameters: int = 50

    def __post_init__(self) -> None:
        if isinstance(self.primitives, str):
            object.__setattr__(self, "primitives", (self.primitives,))
        super().__post_init__()
        whole_number("max_size", self.max_size, 5, 900)
        whole_number("max_parameters", self.max_parameters, 2, 240)
        if unknown := [name for name in self.primitives if name not in OPERATIONS]:
            raise ValueError(f"There is no primitive {unknown[0]!r}; use {', '.join(OPERATIONS)}.")

    def breeder(self, problem: Problem, seed: int) -> MultigeneBreeder:
        """Set the method to work on `problem`."""
        limits = Limits(self.max_size, min(self.max_parameters, max(problem.sample_count // 2, 2)))
        return MultigeneBreeder(problem, self.population, self.primitives, limits, seed)
