"""Runs and fits structures, by a quick step that knows only their few kinds of part.

`lowering.lower` takes any system, and longer over one than a whole fit takes here.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.caching import cached
from workbench.fitting.disturbances import Explanation, Remainder, filter_row
from workbench.fitting.tuning import inverse_of
from workbench.model import simulation
from workbench.model.expression.nodes import Node, Number, Signal, call, postfix, total
from workbench.model.integration import Scheme, Stages, States
from workbench.model.kernels import least_squares
from workbench.model.kernels.least_squares import NO_BOUNDS, NO_NUMBERS, NO_SITES, Effort
from workbench.model.kernels.program import (
    CONSTANT,
    LINE,
    PARAMETER,
    TIED,
    Program,
    Records,
    assemble,
    extended,
)
from workbench.model.kernels.wiring import wire
from workbench.model.primitives import FILTERS
from workbench.model.system import Disturbance
from workbench.search.methods.states.shapes import SHAPES
from workbench.search.methods.states.structure import EMPTY, Factor, Source, Structure, Variable
from workbench.search.methods.states.trees import Reader, Trees

_LEAST_NOISE, _LEAST_WIDTH = 1e-9, 1e-3  # of a signal's spread
_SHOWN_ROWS = 400


Parts = Sequence[tuple[float, tuple[Factor, ...]]]
"""Some products, each with its weight."""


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


def anchors(structure: Structure, spreads: Mapping[int, float]) -> frozenset[str]:
    """Numbers that only repeat a state's free scale and zero, and so are held during a fit.

    They are those of the term by which the state most surely reaches an output.
    """
    sizes, totals, biases = {}, dict[int, float](), dict[int, str]()
    for term in structure.terms:
        if not term.factors:
            biases[term.line] = term.weight
        elif not term.reads(term.line):
            spread = spreads.get(term.factors[0].variable, 1.0)  # type: ignore[arg-type]
            linear = term.linear_in is not None
            sizes[term] = abs(structure.values[term.weight]) * (spread if linear else 0.1) + 1e-300
            totals[term.line] = totals.get(term.line, 0.0) + sizes[term]
    reads = [
        (term, factor)
        for term in sorted(sizes, key=lambda term: -sizes[term] / totals[term.line])
        for factor in term.factors
        if isinstance(factor.variable, int)
    ]
    held, reached = set(), set[Variable]()
    while read := next(
        (
            (t, f)
            for t, f in reads
            if f.variable not in reached and (t.line < 0 or t.line in reached)
        ),
        None,
    ):
        term, factor = read
        reached.add(factor.variable)
        held.add(factor.width if factor.width and not SHAPES[factor.shape].degree else term.weight)
        held.add(factor.centre or biases.pop(term.line, ""))
    return frozenset(held)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted `structure`, and the `loss` that it leaves when whitened by `noise`.

    `starts` has the states' starts in each segment, and `spreads` their usual deviations.
    """

    structure: Structure
    bench: Bench
    starts: dict[int, Floats]
    spreads: dict[int, float]
    noise: Floats
    loss: float
    held: frozenset[str] = frozenset()

    @classmethod
    def blank(cls, bench: Bench) -> "Fitted":
        """No equations yet, under white noise."""
        noise = np.array([filter_row(Disturbance(spread)) for spread in bench.spreads.tolist()])
        return cls(EMPTY, bench, {}, {}, noise, math.inf)

    def started(self) -> "Fitted":
        """The same numbers from the best starts."""
        begun = replace(self, held=frozenset(self.structure.values))
        return replace(begun.tuned(Effort(4, 1e-3, seeding=True)), held=self.held)

    def correlated(self) -> tuple[int, float]:
        """How many errors are scored, and their correlation with the ones before."""
        scored = simulation.scored(self.bench.records)
        errors = np.where(scored, self.bench.records.measured - self.run[: len(scored)], 0.0)
        shares = (errors[:, 1:] * errors[:, :-1]).sum(axis=1) / ((errors**2).sum(axis=1) + 1e-300)
        return int(scored.sum()), float(shares.mean())

    @cached
    def draft(self) -> Draft:
        """The structure as a program."""
        return Draft(self.structure, self.bench)

    @cached
    def _ready(self) -> tuple[Program, Floats]:
        own = self.structure.starts
        spreads = np.array([self.spreads.get(state, 1.0) for state in own])
        starts = np.empty((len(self.bench.records.segments), len(own)))
        for column, (state, start) in enumerate(own.items()):
            starts[:, column] = self.starts.get(state, start)
        return self.draft.program(spreads), self.draft.beginnings(starts)

    @cached
    def free(self) -> tuple[list[str], Ints]:
        """The names of the numbers that a fit moves, and their nodes."""
        nodes = np.flatnonzero(self._ready[0].code[:, 0] == PARAMETER)
        chosen = [i for i, name in enumerate(self.draft.names) if name not in self.held]
        return [self.draft.names[i] for i in chosen], nodes[chosen]

    def tuned(self, effort: Effort) -> "Fitted":
        """The fit from here on, of the numbers and the starts."""
        (program, starts), (names, free), own = self._ready, self.free, self.structure
        widths = {f.width: (_LEAST_WIDTH * own.value(f.width), math.inf) for f in own.factors()}
        limits = widths | self.draft.bounds
        bounds = np.array([limits.get(name, (-math.inf, math.inf)) for name in names], float)
        values, loss, _, pasts, _ = least_squares.fit(
            program,
            self.bench.records,
            starts,
            self.noise,
            effort,
            free,
            bounds.reshape(-1, 2),
            NO_SITES,
        )
        moved = starts + pasts[:, : starts.shape[1], 0] if len(pasts) else starts
        begun = dict(zip(own.starts, moved[:, self.draft.first :].T, strict=False))
        fitted = own._replace(
            values=own.values | dict(zip(names, values[free].tolist(), strict=True)),
            starts={state: float(column[0]) for state, column in begun.items()},
        )
        return Fitted(fitted, self.bench, begun, self.spreads, self.noise, loss, self.held)

    def with_structure(self, structure: Structure) -> "Fitted":
        """Another structure, still to be tuned, whose states start as they do here."""
        held = anchors(structure, self.spreads)
        new = Fitted(structure, self.bench, self.starts, self.spreads, self.noise, math.inf, held)
        if (
            structure.terms == self.structure.terms
            and structure.values.items() > self.structure.values.items()
        ):
            draft = copy.copy(self.draft)
            draft.structure, draft.trees = structure, Trees(structure)
            if structure.limits == self.structure.limits:
                new.__dict__.update(draft=draft, _ready=self._ready, run=self.run, free=self.free)
        return new

    @cached
    def curvature(self) -> Floats | None:
        """The `gram` of the free numbers."""
        return self._gram()

    @cached
    def run(self) -> Floats:
        """The outputs, and then the states."""
        lines = self.draft.first + np.arange(len(self.structure.starts))
        return simulation.run(self._ready[0], self.bench.records, self._ready[1], lines=lines)

    @cached
    def states(self) -> dict[int, Floats]:
        """Each state along the run."""
        return dict(zip(self.structure.starts, self.run[len(self.bench.spreads) :], strict=True))

    def remainders(self) -> list[Remainder]:
        """What the run leaves of each output."""
        records, spreads = self.bench.records, self.bench.spreads
        rows = zip(records.measured, self.run, spreads, strict=False)
        return [Remainder(y - run, records.segments, _LEAST_NOISE * sd) for y, run, sd in rows]

    def under(self, found: Sequence[Explanation]) -> "Fitted":
        """The same fit under other disturbances, each of which was fitted to its residuals."""
        noise = np.array([filter_row(each.disturbance) for each in found])
        spreads = {state: float(run.std()) + 1e-9 for state, run in self.states.items()}
        new = Fitted(self.structure, self.bench, self.starts, spreads, noise, 0.0, self.held)
        new.__dict__.update(draft=self.draft, run=self.run)
        loss = new._solved(new._ready[0], Effort(), NO_NUMBERS, NO_SITES)[0]
        object.__setattr__(new, "loss", loss)
        return new

    def _solved(
        self, program: Program, effort: Effort, free: Ints, sites: Ints
    ) -> tuple[float, Floats]:
        _, loss, _, _, grams = least_squares.fit(
            program, self.bench.records, self._ready[1], self.noise, effort, free, NO_BOUNDS, sites
        )
        return loss, grams[0]

    def _gram(self, probes: Sequence[tuple[int, Node]] = ()) -> Floats | None:
        """The lower triangle of [J e]ᵀ[J e]: the free numbers, then probes (equation, tree)."""
        program, sites = self._ready[0], NO_SITES
        if probes:
            roots, places = wire(program).roots, self.draft.places
            names = (f"x{line}" if line >= 0 else f"y{~line}" for line, _ in probes)
            sites = np.array([(roots[places[name]], 0) for name in names])
            program = extended(program, [self.draft.assembled([t for _, t in probes], program)])
        loss, gram = self._solved(program, Effort(seeding=True, gram=True), self.free[1], sites)
        return gram if loss < math.inf and np.isfinite(gram).all() else None

    def effects(
        self,
        changes: Sequence[Sequence[tuple[int, Parts]]],
        filters: Sequence[Sequence[float]] = (),
    ) -> tuple[Floats, Floats] | None:
        """What each of some changes does to the errors, beyond what the free numbers can do.

        A change adds parts to some equations, through any filter's constants. For an amount a of
        it, the loss falls by 2a times the first result, less a² times the second.
        """
        draft, probes, owners = self.draft, [], []
        for place, change in enumerate(changes):
            constants = (
                [Number(c / self.bench.stride, True) for c in filters[place] if c]
                if filters
                else []
            )
            for line, parts in change:
                read = draft.reader(draft.middle if line >= 0 or constants else None)
                tree = total(
                    call("mul", Number(weight, True), draft.trees.product(factors, read))
                    if factors
                    else Number(weight, True)
                    for weight, factors in parts
                )
                probes.append(
                    (
                        line,
                        call([*FILTERS][len(constants) - 1], tree, *constants)
                        if constants
                        else tree,
                    )
                )
                owners.append(place)
        if not probes or (gram := self._gram(probes)) is None:
            return None
        count, gram = len(self.free[0]), np.tril(gram) + np.tril(gram, -1).T
        shared = gram[count:, :count]
        rest = gram[count:, count:] - shared @ inverse_of(gram[:count, :count]) @ shared.T
        groups = np.equal.outer(np.arange(len(changes)), owners) * float(self.bench.stride)
        sizes, whole = (
            np.einsum("ij,ij->i", groups @ each, groups)
            for each in (rest[:-1, :-1], gram[count:-1, count:-1])
        )
        return groups @ rest[:-1, -1] * (sizes > 1e-9 * whole), np.abs(sizes)

    def values_of(self, variable: Variable) -> Floats:
        """A variable at some rows along the run, but without any play."""
        if not isinstance(variable, Source):
            return self.states[variable][self._rows]
        lag = round(self.structure.values.get(variable.delay, 0.0) / self.bench.stride)
        values: Floats = self.bench.records.signals[
            variable.column, np.maximum(self._rows - lag, 0)
        ]
        return values

    @cached
    def _rows(self) -> Ints:
        count = self.bench.records.rows
        return np.arange(0, count, count // _SHOWN_ROWS + 1)

    def total(self, parts: Parts) -> Floats:
        """The sum of some weighted products, at the rows of `values_of`."""
        return sum((w * self.column(factors) for w, factors in parts), np.zeros(len(self._rows)))

    def column(self, factors: Sequence[Factor]) -> Floats:
        """The product of some factors, at the rows of `values_of`."""
        if all(each == Factor(each.variable) for each in factors):
            return math.prod(
                (self.values_of(each.variable) for each in factors), start=np.ones(len(self._rows))
            )
        read = list(dict.fromkeys(each for factor in factors for each in factor.variables))
        tree = Trees(self.structure).product(factors, lambda each: Signal(str(read.index(each))))
        return simulation.tabulated(tree, {str(i): self.values_of(v) for i, v in enumerate(read)})
