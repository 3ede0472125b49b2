"""Fits a system with noise in its equations, by the likelihood that the estimator gives.

The estimator keeps the state near the measurements, so the plant need not be stable. The
derivatives of its innovations are taken by differences.
"""

from itertools import compress

import numpy as np

from workbench.arrays import Floats
from workbench.fitting.estimation import Estimation
from workbench.model import simulation
from workbench.model.kernels.program import parameters
from workbench.model.lowering import lower
from workbench.model.model import Model
from workbench.model.system import Disturbance, Kind

_EVALUATIONS, _FIRST_SHARE, _LEAST_SHARE = 60, 0.01, 1e-6  # the shares are of a signal's range
_VAST = 1e40  # a misfit that loses to any real one, and whose powers do not overflow


def with_equation_noise(estimation: Estimation, plant: Model, measurement_noise: bool) -> Model:
    """`plant` fitted with noise in each equation that has a state, and perhaps on each output."""
    from scipy.optimize import least_squares  # slow to import

    moving = [each.name for each in plant.equations if each.kind != Kind.ALGEBRAIC]
    exact = {
        each.name
        for each in plant.equations
        if each.kind == Kind.DIFFERENCE and not measurement_noise
    }
    sensed = [name for name in plant.outputs if name not in exact]
    spans = np.array([np.ptp(plant.ranges.get(name, 0.0)) or 1.0 for name in (*moving, *sensed)])

    def noisy(system: Model, sizes: list[float]) -> Model:
        for name, size in zip(moving, sizes, strict=False):
            system = system.with_equation(system.defined[name]._replace(noise=size))
        for name, size in zip(sensed, sizes[len(moving) :], strict=True):
            system = system.with_equation(
                system.defined[name]._replace(disturbance=Disturbance(size))
            )
        return system

    marked = noisy(plant, [1.0] * len(spans))
    (program, names, bounds, _), records = estimation.lowered(marked), estimation.records
    places, loose = lower(marked, scheme=estimation.scheme).places, bounds[:, 0] < bounds[:, 1]
    names, bounds, free = list(compress(names, loose)), bounds[loose], parameters(program)[loose]
    lines = [places.get(f"{name}\0noise", places[name]) for name in moving]
    lines += [places[f"{name}\0measured"] for name in sensed]
    scored = simulation.scored(records)
    weights = records.weights[scored.nonzero()[1]] if len(records.weights) else 1.0

    def misfit(unknowns: Floats) -> Floats:
        """Scaled so that the lowest sum of squares is the highest likelihood."""
        program.values[free] = unknowns[: len(free)]
        program.lines["noise"][lines] = spans * np.exp(unknowns[len(free) :])
        found = simulation.tracked(program, records)
        innovations, variances = found.innovations[scored], found.variances[scored]
        surprises = weights * innovations / np.sqrt(variances)
        scale = np.exp((np.log(variances).mean() + (surprises**2).mean()) / 2)
        errors: Floats = surprises * scale / np.sqrt((surprises**2).mean())
        return errors if np.abs(errors).max() < _VAST else np.full(len(errors), _VAST)

    # Noise that starts too large is found surely; too small, and the likelihood is flat or vast.
    first = np.concatenate([program.values[free], np.full(len(spans), np.log(10 * _FIRST_SHARE))])
    low, high = np.vstack([bounds, np.tile(np.log([_LEAST_SHARE, 10.0]), (len(spans), 1))]).T
    with np.errstate(all="ignore"):
        found = least_squares(
            misfit, first, bounds=(low, high), x_scale="jac", ftol=1e-7, max_nfev=_EVALUATIONS
        ).x
    fitted = plant.with_values(dict(zip(names, found.tolist(), strict=False)))
    return noisy(fitted, (spans * np.exp(found[len(free) :])).tolist())
