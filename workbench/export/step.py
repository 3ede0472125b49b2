"""One sample of a model, described once for every language that has to compute it.

The rules are those of `kernels.interpreter`: filters start at rest, history before the first
sample repeats it, and a warm-up leaves an offset that decays like the slowest filter.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from workbench.model import simulation
from workbench.model.equation import Equation
from workbench.model.expression.nodes import Call, Node, Number, Signal
from workbench.model.expression.parsing import parse
from workbench.model.primitives import FILTERS, PRIMITIVES

_STEM_LETTERS = 20  # with a prefix and a number, within the 32 that older controllers allow


@dataclass(frozen=True)
class Variable:
    """A `column` of the data. Code calls it `name`, and keeps `lag` samples of it in `past`."""

    column: str
    name: str
    past: str
    lag: int


@dataclass(frozen=True)
class Recursion:
    """A filter with its poles worked out: z[k] = gain x[k] + a1 z[k-1] + a2 z[k-2]."""

    name: str
    source: Node
    gain: float
    a1: float
    a2: float

    @classmethod
    def of(cls, name: str, node: Call) -> Self:
        """The recursion of a call to a filter."""
        constants = [arg.value for arg in node.args[1:] if isinstance(arg, Number)]
        a1, a2, *_ = FILTERS[node.name].poles(constants[0], constants[-1])
        return cls(name, node.args[0], 1.0 - a1 - a2, a1, a2)


@dataclass(frozen=True)
class Step:
    """Compute the `filters` in order, then add the `terms` and an offset that fades by `decay`.

    The trees hold no filters, and their signals are the names of variables and recursions: safe,
    distinct identifiers in any language, as is the model's `name`.
    """

    name: str
    inputs: tuple[Variable, ...]
    output: Variable
    filters: tuple[Recursion, ...]
    terms: tuple[Node, ...]
    decay: float

    @classmethod
    def of(cls, equation: Equation) -> Self:
        """The step of `equation`."""
        stems = _stems([equation.output, *equation.inputs])
        lags = dict.fromkeys(stems, 0) | dict(sorted(equation.signals))
        variables = {
            column: Variable(
                column,
                f"out_{stem}" if column == equation.output else f"in_{stem}",
                f"past_{stem}",
                lags[column],
            )
            for column, stem in stems.items()
        }
        filters: dict[Call, Recursion] = {}

        def renamed(node: Node) -> Node:
            if isinstance(node, Signal):
                return Signal(variables[node.name].name, node.lag)
            if isinstance(node, Number):
                return node
            node = Call(node.name, tuple(map(renamed, node.args)))
            if node.name not in FILTERS:
                return node
            return Signal(filters.setdefault(node, Recursion.of(f"z{len(filters) + 1}", node)).name)

        terms = tuple(map(renamed, equation.terms))
        output, *inputs = variables.values()
        name, decay = f"model_{stems[equation.output]}", simulation.slowest_decay(equation)
        return cls(name, tuple(inputs), output, tuple(filters.values()), terms, decay)

    @property
    def variables(self) -> dict[str, Variable]:
        """The inputs and the output, by their names in code."""
        return {each.name: each for each in (*self.inputs, self.output)}

    @property
    def buffers(self) -> list[Variable]:
        """The variables whose past is read."""
        return [each for each in self.variables.values() if each.lag]


def defined(name: str, args: Iterable[Node]) -> Node:
    """The primitive `name` of `args`, spelt with simpler ones by its definition."""
    values = dict(zip("ab", args, strict=False))

    def filled(node: Node) -> Node:
        if isinstance(node, Call):
            return Call(node.name, tuple(map(filled, node.args)))
        return values[node.name] if isinstance(node, Signal) else node

    return filled(parse(f"value = {PRIMITIVES[name].definition}")[1])


def _stems(columns: list[str]) -> dict[str, str]:
    """Words for the columns that differ in more than case, which Structured Text ignores."""
    stems, taken = {}, set()
    for column in columns:
        words = re.findall("[A-Za-z0-9]+", unicodedata.normalize("NFKD", column))
        stem = plain = "_".join(words)[:_STEM_LETTERS].rstrip("_") or "signal"
        copies = 1
        while stem.lower() in taken:
            copies += 1
            stem = f"{plain}_{copies}"
        taken.add(stem.lower())
        stems[column] = stem
    return stems
