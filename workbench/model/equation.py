"""An equation for one output, in the user's names and units: all of a model that is symbolic."""

import math
import numbers
from dataclasses import dataclass
from typing import Self

from workbench import limits
from workbench.caching import cached
from workbench.model.expression import printing
from workbench.model.expression.nodes import (
    Call,
    Node,
    Number,
    Signal,
    leaves,
    signals,
    size,
    summands,
    total,
)
from workbench.model.expression.parsing import parse
from workbench.model.primitives import FILTERS, OPERATIONS

_LINE = 80  # characters of plain text that fit a typeset line


@dataclass(frozen=True, repr=False)
class Equation:
    """output[k] = the sum of `terms`, sampled every `period` seconds where that is known."""

    output: str
    terms: tuple[Node, ...]
    dynamic: bool = True
    period: float | None = None

    @classmethod
    def parse(cls, text: str, *, period: float | None = None) -> Self:
        """Read text such as `y[k] = 0.5*y[k-1] + 0.2*u[k-1]**2`, as `equation` writes it."""
        output, right, dynamic = parse(text)
        return cls(output, tuple(summands(right)), dynamic, period).checked()

    def checked(self) -> Self:
        """This equation, or a ValueError that says why it cannot be simulated."""
        if not 0 < len(self.terms) <= limits.EQUATION_TERMS:
            raise ValueError(f"An equation has from 1 to {limits.EQUATION_TERMS} terms.")
        period = 1.0 if self.period is None else self.period
        if not isinstance(period, numbers.Real) or not 0 < float(period) < math.inf:
            raise ValueError(f"period must be a positive number of seconds, not {period!r}.")
        for term in self.terms:
            self._check(term, 0)
        return self

    def _check(self, node: Node, depth: int) -> None:
        if depth > limits.EQUATION_DEPTH:
            raise ValueError(f"An equation may nest {limits.EQUATION_DEPTH} operations at most.")
        if isinstance(node, Signal):
            if node.lag < 0:
                raise ValueError(f"{node.name!r} is read from the future; use a lag such as [k-1].")
            if node.lag > limits.LAG:
                raise ValueError(f"The lag of {node.name!r} is over the limit of {limits.LAG:,}.")
            if node.lag and not self.dynamic:
                raise ValueError(f"{node.name!r} has a lag, but the equation is of steady states.")
            if node.name == self.output and not node.lag:
                raise ValueError(f"The output {node.name!r} may depend only on its own past.")
        elif isinstance(node, Call):
            if node.name not in OPERATIONS or len(node.args) != OPERATIONS[node.name].arity:
                raise ValueError(f"No operation {node.name!r} takes {len(node.args)} arguments.")
            for arg in node.args:
                self._check(arg, depth + 1)
            if node.name in FILTERS:
                self._check_filter(node)

    def _check_filter(self, node: Call) -> None:
        if not self.dynamic:
            raise ValueError(f"{node.name} needs a dynamic equation, written with [k].")
        if any(signal.name == self.output for signal in signals(node)):
            raise ValueError(f"{node.name} filters inputs only, not the output {self.output!r}.")
        for meaning, arg in zip(FILTERS[node.name].constants, node.args[1:], strict=True):
            if not (isinstance(arg, Number) and 0 < arg.value <= limits.ROWS):
                raise ValueError(f"The {meaning} of {node.name} is a positive number of samples.")

    @property
    def expression(self) -> Node:
        """The right-hand side as one tree."""
        return total(self.terms)

    @cached
    def leaves(self) -> list[Number | Signal]:
        """The numbers and signals, from left to right."""
        return [leaf for term in self.terms for leaf in leaves(term)]

    @cached
    def signals(self) -> tuple[Signal, ...]:
        """The distinct lagged signals that are read, the output's own past among them."""
        return tuple(dict.fromkeys(leaf for leaf in self.leaves if isinstance(leaf, Signal)))

    @cached
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs that are read."""
        return tuple(dict.fromkeys(name for name, _ in self.signals if name != self.output))

    @property
    def output_lags(self) -> list[int]:
        """The lags at which the output is fed back."""
        return [lag for name, lag in self.signals if name == self.output]

    @property
    def max_lag(self) -> int:
        """The largest lag, in samples."""
        return max((signal.lag for signal in self.signals), default=0)

    @cached
    def size(self) -> int:
        """The number of nodes as written: every number, signal and operation counts one."""
        subtracted = sum(type(term) is Call and term.name == "neg" for term in self.terms[1:])
        return sum(map(size, self.terms)) + len(self.terms) - 1 - subtracted

    @cached
    def parameters(self) -> int:
        """The number of constants that fitting tunes."""
        return sum(isinstance(leaf, Number) and not leaf.fixed for leaf in self.leaves)

    def equation(self, digits: int | None = None) -> str:
        """The equation as text: at full precision, or rounded to `digits` for reading."""
        left = printing.plain(self.dynamic, digits).write(Signal(self.output))
        return f"{left} = {self.right_side(digits)}"

    def right_side(self, digits: int | None = None) -> str:
        """The text after the equals sign, for tables in which every row has the same output."""
        return printing.plain(self.dynamic, digits).write(self.expression)

    def latex(self, digits: int | None = 4) -> str:
        """The equation for LaTeX's math mode, broken into lines between its terms."""
        text, dialect = printing.plain(self.dynamic, digits), printing.latex(self.dynamic, digits)
        lines, width = [[self.terms[0]]], len(text.write(self.terms[0]))
        for term in self.terms[1:]:
            width += len(text.write(term))
            if width > _LINE - 2 * len(self.output):
                lines.append([Signal("")])  # writes nothing, but gives the next term its sign
                width = len(text.write(term))
            lines[-1].append(term)
        blank = dialect.write(Signal(""))
        right = r" \\ &\quad ".join(dialect.write(total(ln)).removeprefix(blank) for ln in lines)
        return rf"\begin{{aligned}} {dialect.write(Signal(self.output))} &= {right} \end{{aligned}}"

    def __repr__(self) -> str:
        return self.equation(digits=6)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"
