"""A written system as a climb holds it: fitted under its disturbances, with its sites."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached
from workbench.fitting import criteria, shapes
from workbench.fitting.constants import TUNING
from workbench.fitting.disturbances import WHITE, Explanation, Orders
from workbench.fitting.estimation import Estimate, Estimation
from workbench.fitting.problem import Problem
from workbench.fitting.risk import sizes
from workbench.model import simulation
from workbench.model.expression import nodes
from workbench.model.expression.nodes import (
    Node,
    Number,
    Path,
    call,
    map_numbers,
    size,
    total,
    walk,
)
from workbench.model.integration import Scheme
from workbench.model.kernels.least_squares import Effort
from workbench.model.model import Model
from workbench.model.system import Disturbance
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.written.sites import Site, equation_site, part_site

SETTLING = Effort(20, 1e-5, seeding=True)
_ROUGH, _FINEST = 0.01, 1e-6  # of a range: how far off a founder may be integrated, and any child
_MOST_SUBSTEPS, _INTEGRATION = 16, 0.002  # the second is the share of the loss that it may add


def is_finite(estimate: Estimate) -> bool:
    """Whether a fit came off. A limit on an output can hide a state that has run away."""
    return estimate.loss < math.inf and bool(np.abs(estimate.values).max() < 1e50)


class Bench:
    """What the climbs of one problem share. A fit scores the rows of a warm-up too."""

    def __init__(self, problem: Problem, grammar: Grammar) -> None:
        self.problem, self.grammar, template = problem, grammar, problem.template
        late = template.reach if template else problem.warmup
        self.records = simulation.scored_from(problem.sample, late)
        self.count = int(simulation.scored(self.records).sum())
        self.spans = np.array([np.ptp(problem.origin.ranges[n]) for n in problem.data.outputs])
        self.white = [Disturbance(span) for span in self.spans.tolist()]

    @cached
    def _written_scheme(self) -> Scheme:
        """The steps that a template states, or that its written numbers need."""
        if (template := self.problem.template) is None:
            return Scheme()
        aligned = template.system.align(self.problem.data)
        return template.system.lowerings.scheme_on(aligned, _ROUGH, Scheme())

    def estimation(self, substeps: int | None) -> Estimation:
        """Fits by so many Runge-Kutta steps, unless the template is stiff or needs more."""
        scheme = max(self._written_scheme, Scheme(substeps or 1), key=lambda each: each[::-1])
        return Estimation(self.records, scheme, columns=self.problem.columns)


@dataclass(frozen=True, eq=False)
class Climber:
    """An `estimate` by some `estimation`, under the disturbances that were `found` for it."""

    bench: Bench
    estimation: Estimation
    estimate: Estimate
    found: Sequence[Explanation] = ()

    @cached
    def run(self) -> dict[str, Floats]:
        """Every signal along the free run."""
        estimate, records = self.estimate, self.bench.records
        own = zip(estimate.system.defined, estimate.values[len(records.measured) :], strict=True)
        return dict(zip(self.bench.problem.columns, records.signals, strict=False)) | dict(own)

    @cached
    def model(self) -> Model:
        """The fitted system, with the ranges of its hidden signals."""
        model, scheme = self.estimate.system, self.estimation.scheme
        ranges = {n: (float(self.run[n].min()), float(self.run[n].max())) for n in model.hidden}
        substeps = scheme.substeps if model.integrates and not scheme.stiff else None
        return replace(model, ranges={**model.ranges, **ranges}, substeps=substeps)

    @cached
    def sites(self) -> list[Site]:
        """The trees that may change."""
        model, template = self.model, self.bench.problem.template
        site, names = (part_site, model.parts) if template else (equation_site, model.defined)
        found = (site(model, name, self.run, self.bench.grammar.functions) for name in names)
        return [each for each in found if each.readable]

    @cached
    def is_sound(self) -> bool:
        """Whether its trees are defined, nest as they may, and have any stated shapes."""
        template = self.bench.problem.template
        return all(
            self.bench.grammar.nests(each.tree) and each.is_defined() for each in self.sites
        ) and not (template and shapes.lacking(template, self.model, self.run))

    @cached
    def _sizes(self) -> tuple[Floats, float]:
        return sizes(self.bench.records, self.estimate.values, True)

    @property
    def error(self) -> float:
        """The least error of any output, as a share of its range."""
        return float((np.sqrt(self._sizes[0]) / self.bench.spans).min())

    @cached
    def price(self) -> float:
        """What a unit of complexity adds to the log of the loss."""
        problem, white = self.bench.problem, all(each.orders == WHITE for each in self.found)
        rate = criteria.plain_rate if white else criteria.whitened_rate
        return rate(self.bench.count, self._sizes[1] * problem.is_dense)

    @property
    def _noise(self) -> list[Disturbance]:
        return [each.disturbance for each in self.found] or self.bench.white

    def most_promising(self, site: Site, path: Path, laws: Sequence[Node]) -> Node:
        """Of some `laws` to add to a branch, the one that explains most for its complexity."""
        names = [f"\0probe {place}" for place in range(len(laws))]
        probes = (
            call("mul", Number(0.0, False, name), map_numbers(law, lambda n: Number(n.value, True)))
            for name, law in zip(names, laws, strict=True)
        )
        old = dict(walk(site.tree))[path]
        model = site.with_tree(nodes.replace(site.tree, path, total([old, *probes])), tidy=False)
        shares = self.estimation.promises(self.estimate, model, self._noise, names)
        return laws[int(np.argmax(shares / np.sqrt([size(law) + 4 for law in laws])))]

    def fitted(self, model: Model, effort: Effort) -> "Climber | None":
        """Another system under the same disturbances and from the same starts, if it is of use."""
        try:
            rounds = 1 if effort.useful < math.inf else 3
            estimate = self.estimation.fit(model, self._noise, effort, rounds, self.estimate)
        except ValueError:  # as when a move has put a state inside a filter
            return None
        return replace(self, estimate=estimate) if is_finite(estimate) else None

    def under(self, candidates: Sequence[Orders]) -> "Climber":
        """The fit again, under the best of some disturbances for what it leaves."""
        least = [part.round_off**0.5 for part in self.bench.problem.parts]
        remainders = self.estimation.remainders(self.estimate.values, least)
        other = replace(self, found=[each.best(candidates) for each in remainders])
        effort = Effort(TUNING.system_iterations, TUNING.tolerance, seeding=True)
        return other.fitted(self.model, effort) or self

    def accurate(self) -> "Climber | None":
        """The fit to the last digits, by as few steps as integrate it well, if any do."""
        template, own = self.bench.problem.template, self.estimation.scheme
        if own.stiff or not self.model.integrates or (template and template.system.substeps):
            return self.fitted(self.model, SETTLING)
        climber: Climber | None = self
        count = max(own.substeps // 2, 1)
        while climber and count <= max(_MOST_SUBSTEPS, own.substeps):
            if climber._integrates_well(count):
                return climber._by(count).fitted(climber.model, SETTLING)
            if (count := 2 * count) > own.substeps:
                climber = climber._by(count).fitted(climber.model, SETTLING)
        return None

    def _by(self, substeps: int) -> "Climber":
        return replace(self, estimation=replace(self.estimation, scheme=Scheme(substeps)))

    def _integrates_well(self, substeps: int) -> bool:
        coarse, fine = (self._by(n).fitted(self.model, Effort()) for n in (substeps, 2 * substeps))
        if not (coarse and fine):
            return False
        gaps = (coarse.estimate.values - fine.estimate.values)[: len(self.bench.spans)]
        allowed = _INTEGRATION * self._sizes[0] + (_FINEST * self.bench.spans) ** 2
        return bool((np.mean(gaps**2, axis=1) <= allowed).all())
