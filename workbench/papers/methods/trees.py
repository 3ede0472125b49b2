"""What the thesis's searches share: its function and terminal sets, and its caps."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from workbench import limits
from workbench.checks import whole_number
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import Call, Node, Signal
from workbench.model.kernels.program import Program
from workbench.model.primitives import PRIMITIVES
from workbench.papers.methods.generations import Generational, GenerationalBreeder
from workbench.papers.methods.operators import (
    SHIFTS,
    Alphabet,
    Genotype,
    gene_mutation,
    low_level_crossover,
)
from workbench.papers.methods.unscaling import scales_of
from workbench.search.objectives.complexity import string_length

_DEEPEST = limits.EQUATION_DEPTH - 1  # one level is left for the weight


@dataclass(frozen=True)
class TreeSearch(Generational):
    """Trees over `primitives`, `tanh` if wanted, and constants within ±`constants`.

    A new tree has up to `depth` levels of functions, and a model up to `max_length` characters.
    """

    primitives: tuple[str, ...] = (
        *("add", "sub", "mul", "div", "pow"),
        *("sqrt", "square", "log", "exp"),
    )
    tanh: bool = False
    constants: float = 10.0
    depth: int = 3
    max_length: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("depth", self.depth, 1, 8)
        whole_number("max_length", self.max_length, 20, 10_000)
        names = self.primitives
        if not (isinstance(names, tuple) and names and all(name in PRIMITIVES for name in names)):
            raise ValueError(f"primitives is a list from {', '.join(PRIMITIVES)}; not {names!r}.")


class TreeBreeder(GenerationalBreeder):
    """Breeds genes on the [0, 1] scale, whose dynamic terminals stand one sample back."""

    def __init__(self, settings: TreeSearch, problem: Problem, fixed: bool) -> None:
        super().__init__(settings, problem)
        data, self.scales = problem.data, scales_of(problem)
        self.depth, self.max_length = settings.depth, settings.max_length
        names = (*data.inputs, data.output) if data.dynamic else data.inputs
        shifts = [name for name, samples in SHIFTS.items() if samples < problem.max_lag]
        functions = dict.fromkeys([*settings.primitives, *["tanh"] * settings.tanh])
        terminals = [Signal(name, int(data.dynamic)) for name in names]
        self.alphabet = Alphabet(list(functions), terminals, shifts, settings.constants, fixed)
        self.length = lru_cache(4096)(lambda gene: string_length([gene], problem.columns))

    def crossed(self, first: Genotype, second: Genotype, rng: Random) -> Iterable[Genotype]:
        """Swap subtrees."""
        return low_level_crossover(first, second, rng)

    def mutated(self, genes: Genotype, rng: Random) -> Genotype:
        """Replace a subtree."""
        return gene_mutation(genes, self.alphabet, rng, self.depth)

    def too_long(self, genes: Genotype) -> bool:
        """Whether the genes are over the cap on characters."""
        return sum(map(self.length, genes)) > self.max_length

    def admits(self, tree: Node, program: Program) -> bool:
        """Whether the search allows the lags of `tree`, and an equation may nest as deeply."""
        shallow = len(program.code) <= _DEEPEST or _depth(tree) <= _DEEPEST
        return shallow and program.code[:, 2].max() <= self.problem.max_lag


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, node.args)) if type(node) is Call else 0


def operations(gene: Node) -> int:
    """The operators and functions in `gene`. A back-shift costs no arithmetic."""
    if type(gene) is not Call:
        return 0
    return (gene.name not in SHIFTS) + sum(map(operations, gene.args))
