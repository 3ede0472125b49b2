"""From the end of a climb to a model: integrated accurately, in the user's units, and tidy."""

import math
from dataclasses import replace

import numpy as np

from workbench.fitting.estimation import Estimation
from workbench.fitting.problem import Problem
from workbench.model import notation
from workbench.model.expression.nodes import DELAY
from workbench.model.integration import Scheme
from workbench.model.kernels.least_squares import Effort
from workbench.model.model import Model
from workbench.model.simulation import scored_from
from workbench.model.writing import plant_lines
from workbench.search.methods.states import tidying
from workbench.search.methods.states.benches import Benches
from workbench.search.methods.states.climbing import Climber
from workbench.search.methods.states.equations import Writer
from workbench.search.methods.states.fits import Fitted
from workbench.search.methods.states.structure import Structure, Variable
from workbench.search.methods.states.units import Change, in_units

_EFFORT = Effort(8, 1e-4, seeding=True)
_MOST_SUBSTEPS, _INTEGRATION = 8, 0.002  # the second is the share of the loss that it may add


def accurate(climber: Climber, benches: Benches) -> Climber | None:
    """The fit by enough Runge-Kutta steps, and on every row if they are few."""
    if climber.fitted.bench.stride > 1 and benches.fine_is_whole:
        fine = replace(climber.fitted, bench=benches.fine._replace(substeps=1), starts={}).started()
        if not fine.loss < math.inf:
            return None
        climber = Climber.of(fine, climber.candidates)
        climber = climber._replace(fitted=climber.fitted.tuned(_EFFORT))
    fitted = climber.fitted
    while (substeps := fitted.bench.substeps) <= _MOST_SUBSTEPS:
        finer = replace(fitted, bench=fitted.bench._replace(substeps=2 * substeps or 1))
        gap, left = (
            fitted.run - finer.run,
            fitted.bench.records.measured - fitted.run[: len(climber.found)],
        )
        if (
            substeps
            and (
                np.mean(gap[: len(left)] ** 2, axis=1)
                <= _INTEGRATION * np.nanmean(left**2, axis=1) + 1e-12
            ).all()
        ):
            return climber.moved(fitted)
        if not (fitted := finer.tuned(_EFFORT)).loss < math.inf:
            break
    return None


def past_play(climber: Climber, warmup: int) -> Climber:
    """The fit without the warm-up's rows if an input has play, whose first position is unknown."""
    fitted, bench = climber.fitted, climber.fitted.bench
    if not any(each.play for each in fitted.structure.sources()):
        return climber
    later = bench._replace(records=scored_from(bench.records, warmup // bench.stride))
    for _ in range(2):  # the first disturbance is that of numbers which those rows have bent
        found = Climber.of(replace(climber.fitted, bench=later), climber.candidates)
        if not (fitted := found.fitted.tuned(_EFFORT)).loss < math.inf:
            break
        climber = found.moved(fitted)
    return climber


def _swings(fitted: Fitted) -> dict[str, float]:
    """How far each term moves, and the variable of each centre and limit."""
    own = fitted.structure
    swings = {each.level: float(fitted.states[each.state].std()) for each in own.limits}
    swings |= {each.centre: float(fitted.values_of(each.variable).std()) for each in own.factors()}
    for term in own.terms:
        if term.factors:
            swings[term.weight] = abs(own.weight(term)) * float(fitted.column(term.factors).std())
    return swings


def finished(climber: Climber, problem: Problem, benches: Benches, price: float) -> Model | None:
    """The plant, with each number that the data can spare at this `price` spared."""
    standard, data = climber.fitted, problem.data
    stats: dict[Variable, Change] = {
        s: Change(x.std(), x.mean()) for s, x in standard.states.items()
    }
    if not all(1e-9 < each.scale < math.inf for each in stats.values()):
        return None
    bench = benches.in_units(standard.bench)
    own, changes = in_units(standard.structure, benches.measured, bench.period, stats)
    starts = {s: changes[s].of(standard.starts[s]) for s in own.starts}  # type: ignore[arg-type]
    spreads = {s: abs(changes[s].scale) * standard.spreads[s] for s in own.starts}
    noise = standard.noise * bench.spreads[:, None] ** np.array([0, 0, 1, 1, 2, 2, 2])

    def fit(structure: Structure) -> Fitted:
        return Fitted(structure, bench, starts, spreads, noise, standard.loss)  # type: ignore[arg-type]

    swings = _swings(fit(own))
    best = fit(tidying.exact(own, swings))
    for allowed in (price, price / 4):
        if (shorter := tidying.likely(best, swings, allowed)) is best.structure:
            break
        spared, tried = len(best.free[0]) - len(fit(shorter).free[0]), fit(shorter).tuned(_EFFORT)
        if tried.loss <= best.loss * (1 + spared * allowed):
            best = tried
            break
    if not all(np.isfinite(x).all() for x in best.states.values()):
        return None  # rounding in the user's units can make a run diverge
    writer = Writer(tidying.floored(best), data.inputs, data.outputs, bench.period)
    ranges = {writer.names[s]: (float(x.min()), float(x.max())) for s, x in best.states.items()}
    # Read back, so that the trees are those that the model's own text gives.
    system = notation.read("\n".join(plant_lines(writer.system(), True)), data.period)
    model = Model(
        system.equations,
        data.period,
        system.named,
        ranges=ranges | problem.origin.ranges,
        stated_warmup=problem.warmup,
        substeps=-(-bench.substeps // bench.stride) if best.states else None,
        origin=problem.origin,
    )
    if DELAY not in model.operations or bench.stride > 1:
        return model
    # A draft takes the mean of a delayed input over a step, where the model has its exact time.
    disturbances = [
        each.disturbance._replace(deviation=spread * each.disturbance.deviation, mean=0.0)
        for each, spread in zip(climber.found, bench.spreads.tolist(), strict=True)
    ]
    estimation = Estimation(
        benches.widened(problem.sample), Scheme(bench.substeps), columns=problem.columns
    )
    return estimation.fit(model, disturbances, _EFFORT._replace(iterations=3), 1).system
