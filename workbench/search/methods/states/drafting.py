"""Writes a structure as a program, by a quick step that knows only its few kinds of part.

`lowering.lower` takes any system, and longer over one than a whole fit takes here.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.caching import amended, cached
from workbench.model.expression.nodes import Node, Number, Signal, call, postfix
from workbench.model.integration import Scheme, Stages, States
from workbench.model.kernels.least_squares import NO_SITES
from workbench.model.kernels.program import (
    CONSTANT,
    LINE,
    TIED,
    Program,
    Records,
    assemble,
)
from workbench.search.methods.states.structure import Source, Structure, Variable
from workbench.search.methods.states.trees import Reader, Trees


class Bench(NamedTuple):
    """The `records` to fit, whose rows are `stride` samples apart, and the outputs' `spreads`.

    A row takes so many Runge-Kutta `substeps`, or with none a step of the midpoint rule.
    """

    records: Records
    spreads: Floats
    stride: int = 1
    substeps: int = 0
    period: float = 1.0


class Draft:
    """A structure as a program for a bench. The last lines are the states, then the outputs."""

    def __init__(self, structure: Structure, bench: Bench) -> None:
        self.structure, self.bench, self.trees = structure, bench, Trees(structure)
        self._lines: dict[str, Node] = {}
        self.bounds: dict[str, tuple[float, float]] = {}
        self._inputs = {str(column): column for column in range(self.input_count)}
        self._plays = [each for each in structure.sources() if each.play]
        for source in self._plays:
            gap, push = self.trees.number(source.play), Signal(str(source.column))
            held = call("max", call("sub", push, gap), Signal(name := f"play {source}", 1))
            self._lines[name] = call("min", push, held)
            self.bounds[source.play] = 0.0, math.inf
        states: States = {f"x{state}": Signal(f"x{state}", 1) for state in structure.starts}
        self.middle = states
        length = Number(bench.stride * bench.period / (bench.substeps or 1), True)
        stages = Stages(self._stage, {}, self._settled, self._line)
        for done in range(bench.substeps):
            states = Scheme().advance(stages, self._settled(states) if done else states, length)
        if not bench.substeps:
            self.middle = self._settled(self._ahead(states, states, length.value / 2))
            states = self._ahead(states, self.middle, length.value)
        self._lines |= self._limited(states)
        for j in range(len(bench.spreads)):
            self._lines[f"y{j}"] = self.trees.sum(structure.of(~j), self.reader(None))
        self.places = {name: place for place, name in enumerate(self._lines)}
        self.first = self.places["y0"] - len(structure.starts)

    def knowing(self, structure: Structure) -> "Draft":
        """The same lines, for a structure that has further numbers."""
        return amended(self, structure=structure, trees=Trees(structure))

    @property
    def input_count(self) -> int:
        """The number of inputs in the records."""
        return len(self.bench.records.signals) - len(self.bench.spreads)

    def _line(self, tree: Node) -> Node:
        self._lines[name := f"line {len(self._lines)}"] = tree
        return Signal(name)

    def _limited(self, states: States) -> dict[str, Node]:
        limits = self.structure.limits
        return {
            name: self.trees.limited(tree, [each for each in limits if f"x{each.state}" == name])
            for name, tree in states.items()
        }

    def _settled(self, states: States) -> States:
        return {name: self._line(tree) for name, tree in self._limited(states).items()}

    def _rates(self, states: States) -> dict[str, Node]:
        read, own = self.reader(states), self.structure
        return {f"x{state}": self.trees.sum(own.of(state), read) for state in own.starts}

    def _stage(self, _: object, states: States, share: float) -> States:
        self.middle = states if share == 0.5 else self.middle
        return {name: self._line(rate) for name, rate in self._rates(states).items()}

    def _ahead(self, states: States, at: States, time: float) -> States:
        return {
            name: call(
                "add", states[name], call("mul", Number(time, True), rate) if time != 1 else rate
            )
            for name, rate in self._rates(at).items()
        }

    def reader(self, states: States | None) -> Reader:
        """How variables read within a step, at some `states`, or else at its end."""

        def read(variable: Variable) -> Node:
            if isinstance(variable, Source):
                return self._source(variable, int(states is not None))
            return Signal(f"x{variable}") if states is None else states[f"x{variable}"]

        return read

    def _source(self, source: Source, lag: int) -> Node:
        """A dead time that is not whole gives the mean over the step."""
        name, stride = f"play {source}" if source.play else str(source.column), self.bench.stride
        whole = self.structure.value(source.delay) // stride
        newer, older = (Signal(name, lag + int(whole) + more) for more in (0, 1))
        if not source.delay:
            return newer
        self.bounds[source.delay] = max(whole - 0.5, 0.0) * stride, (whole + 1.5) * stride
        rows = call("div", self.trees.number(source.delay), Number(stride, True))
        fraction = call("sub", rows, Number(whole, True))
        return call("add", newer, call("mul", fraction, call("sub", older, newer)))

    def assembled(self, trees: Sequence[Node], like: Program) -> Program:
        """Some trees as a program, whose numbers are tied to no other."""
        program = assemble(trees, self._inputs, like, self.places)
        tied = program.code[:, 0] == TIED
        program.code[tied, 0] = CONSTANT
        return program

    def program(self, spreads: Floats) -> Program:
        """The program, for states that may start `spreads` away from where they are put."""
        lines = np.zeros(len(self._lines), LINE)
        lines["anchor"] = lines["relative"] = -1
        prior = np.diag(np.append(spreads, 0.0 * self.bench.spreads) ** 2)
        ranges = np.zeros((self.input_count, 2))
        blank = Program(NO_SITES, ranges[:, 0], 0, lines, prior, ranges)
        return assemble([*self._lines.values()], self._inputs, blank, self.places)

    @cached
    def names(self) -> list[str]:
        """The names of the program's parameters, in its order."""
        numbers = (node for node in postfix(self._lines.values()) if type(node) is Number)
        return list(dict.fromkeys(number.name for number in numbers if not number.fixed))

    def beginnings(self, starts: Floats) -> Floats:
        """Each segment's lines before its first row, from those of the states."""
        records, table = self.bench.records, np.zeros((len(starts), len(self._lines)))
        table[:, self.first : self.first + starts.shape[1]] = starts
        for place, source in enumerate(self._plays):
            table[:, place] = records.signals[source.column, records.segments[:, 0]]
        return table
