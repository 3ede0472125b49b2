"""The settings of the default method."""

from dataclasses import dataclass
from typing import ClassVar

from workbench.checks import whole_number
from workbench.fitting.problem import Problem
from workbench.model.primitives import OPERATIONS
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.multigene.breeder import MultigeneBreeder
from workbench.search.methods.multigene.planning import Limits
from workbench.search.methods.parts import Method, declare


@declare
@dataclass(frozen=True)
class Multigene(Method):
    """State equations, beside one-line sums of genes, with every number fitted to the free run.

    A generation takes as long as `population` sums, each the best of 16 fitted variations. State
    equations have up to `max_states` states, and one more for each further output; with none, or
    without "lowpass", only sums are bred.
    Models are built from sums and the `primitives`, with at most `max_size` nodes and
    `max_parameters` tuned numbers. Repeated products are written as powers, and `abs` and squares
    also guard the arguments of roots, logarithms and ratios. `functions` are primitives of your
    own, as `def` lines. Each of `forbidden` rules out a nesting, as "exp within exp" does.
    """

    name: ClassVar[str] = "default"
    population: int = 20
    primitives: tuple[str, ...] = (
        *("mul", "div", "square", "cube", "sqrt", "abs", "exp", "log"),
        *("tanh", "ramp", "min", "max", "lowpass", "resonance"),
    )
    max_size: int = 250
    max_parameters: int = 50
    max_states: int = 6
    functions: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for setting in ("primitives", "functions", "forbidden"):
            if isinstance(text := getattr(self, setting), str):
                object.__setattr__(self, setting, (text,))
        super().__post_init__()
        whole_number("max_size", self.max_size, 5, 900)
        whole_number("max_parameters", self.max_parameters, 2, 240)
        whole_number("max_states", self.max_states, 0, 20)
        if unknown := [name for name in self.primitives if name not in OPERATIONS]:
            raise ValueError(f"There is no primitive {unknown[0]!r}; use {', '.join(OPERATIONS)}.")
        if not all(isinstance(text, str) for text in (*self.functions, *self.forbidden)):
            raise ValueError("Give functions and forbidden nestings as text.")

    def breeder(self, problem: Problem, seed: int) -> MultigeneBreeder:
        """Set the method to work on `problem`."""
        grammar = Grammar.read(self.primitives, self.functions, self.forbidden, problem.template)
        numbers, outputs = (
            min(self.max_parameters, max(problem.sample_count // 2, 2)),
            problem.parts,
        )
        states = self.max_states * ("lowpass" in self.primitives and problem.data.dynamic)
        if outputs[1:] and not (states or problem.template):
            raise ValueError(
                "Several outputs are searched for as state equations, which need max_states above "
                "0 and the primitive 'lowpass'."
            )
        limits = Limits(self.max_size, numbers, states and states + len(outputs) - 1)
        return MultigeneBreeder(problem, self.population, grammar, limits, seed)
