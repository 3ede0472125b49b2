"""A structure as it is fitted on a bench: its run, its derivatives and its disturbance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.caching import amended, cached
from workbench.fitting.disturbances import Explanation, Remainder, filter_row
from workbench.fitting.risk import sizes
from workbench.model import simulation
from workbench.model.expression.nodes import Node, Signal
from workbench.model.kernels import least_squares
from workbench.model.kernels.least_squares import NO_BOUNDS, NO_NUMBERS, NO_SITES, Effort
from workbench.model.kernels.program import (
    PARAMETER,
    Program,
    extended,
)
from workbench.model.kernels.wiring import wire
from workbench.model.system import Disturbance
from workbench.search.methods.states.drafting import Bench, Draft
from workbench.search.methods.states.shapes import BOUNDS, SHAPES
from workbench.search.methods.states.structure import (
    EMPTY,
    Factor,
    Sketch,
    Source,
    Structure,
    Term,
    Variable,
)
from workbench.search.methods.states.trees import Trees

_LEAST_NOISE, _LEAST_WIDTH = 1e-9, 1e-3  # of a signal's spread
_SHOWN_ROWS = 400


Parts = Sequence[tuple[float, tuple[Factor, ...]]]
"""Some products, each with its weight."""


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

    def next_reads() -> Iterator[tuple[Term, Factor]]:
        open_ = ((t, f) for t, f in reads if f.variable not in reached)
        return ((t, f) for t, f in open_ if t.line < 0 or t.line in reached)

    while read := next(next_reads(), None):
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
        records = self.bench.records
        return int(simulation.scored(records).sum()), sizes(records, self.run)[1]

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
        widths = (each.width for each in own.factors() if each.shape != BOUNDS)
        limits = {n: (_LEAST_WIDTH * own.value(n), math.inf) for n in widths} | self.draft.bounds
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
        return replace(self, structure=structure, loss=math.inf, held=held)

    def widened(self, sketch: Sketch) -> "Fitted":
        """The same fit, which also knows the numbers of parts that a sketch has made ready."""
        wider = self.structure._replace(values=sketch.values, pinned=frozenset(sketch.pinned))
        return amended(self, structure=wider, draft=self.draft.knowing(wider))

    @cached
    def curvature(self) -> Floats | None:
        """The `gram` of the free numbers."""
        return self.gram()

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
        rows = zip(simulation.residuals(records, self.run), spreads, strict=True)
        return [Remainder(errors, records.segments, _LEAST_NOISE * sd) for errors, sd in rows]

    def under(self, found: Sequence[Explanation]) -> "Fitted":
        """The same fit under other disturbances, each of which was fitted to its residuals."""
        noise = np.array([filter_row(each.disturbance) for each in found])
        spreads = {state: float(run.std()) + 1e-9 for state, run in self.states.items()}
        new = amended(replace(self, spreads=spreads, noise=noise), draft=self.draft, run=self.run)
        return amended(new, loss=new._solved(new._ready[0], Effort(), NO_NUMBERS, NO_SITES)[0])

    def _solved(
        self, program: Program, effort: Effort, free: Ints, sites: Ints
    ) -> tuple[float, Floats]:
        _, loss, _, _, grams = least_squares.fit(
            program, self.bench.records, self._ready[1], self.noise, effort, free, NO_BOUNDS, sites
        )
        return loss, grams[0]

    def gram(self, probes: Sequence[tuple[int, Node]] = ()) -> Floats | None:
        """The lower triangle of [J e]ᵀ[J e]: the free numbers, then probes (equation, tree)."""
        program, sites = self._ready[0], NO_SITES
        if probes:
            roots, places = wire(program).roots, self.draft.places
            names = (f"x{line}" if line >= 0 else f"y{~line}" for line, _ in probes)
            sites = np.array([(roots[places[name]], 0) for name in names])
            program = extended(program, [self.draft.assembled([t for _, t in probes], program)])
        loss, gram = self._solved(program, Effort(seeding=True, gram=True), self.free[1], sites)
        return gram if loss < math.inf and np.isfinite(gram).all() else None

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
