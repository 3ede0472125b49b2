"""How well the data fixes each of a model's numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from workbench.arrays import Floats, Ints
from workbench.data import Aligned, Dataset, Tables
from workbench.fitting.estimation import Estimation
from workbench.judging.analysis.runs import rms, timed
from workbench.judging.residuals.whitening import fit_whitener
from workbench.model import simulation
from workbench.model.expression import nodes, printing
from workbench.model.kernels.program import parameters as tunable
from workbench.model.model import DivergenceError, Model
from workbench.model.system import Disturbance, Kind

_CHARACTERS = 48
_RESOLUTION = 1e-7  # a direction this much weaker than the strongest is taken to be free
_NUDGE = 1e-6


def parameters(model: Model, data: Tables | Dataset, warmup: int | None = None) -> pd.DataFrame:
    """Each fitted number with `where` it stands, its `value` and its `standard error`.

    The errors are those of a least-squares fit to `data`: (JᵀJ)⁻¹ JᵀΣJ (JᵀJ)⁻¹. J and the
    residuals are whitened by the model's disturbance, and Σ is the covariance of an autoregression
    of what colour is left. They are infinite for numbers that others can make up for entirely.
    """
    aligned = model.align(data)
    model, warmup = timed(model, aligned), model.warmup if warmup is None else warmup
    table = _numbers(model)
    tracked = _needs_measurements(model, aligned, warmup)
    names, jacobian, residuals = (_of_innovations if tracked else _of_free_run)(
        model, aligned, warmup
    )
    if (count := np.count_nonzero(~np.isnan(residuals))) <= len(names):
        raise ValueError(f"{count} scored rows cannot fix {len(names)} numbers.")
    errors = _standard_errors(jacobian, residuals, aligned.bounds) if names else []
    table["standard error"] = pd.Series(errors, names, float)
    table["relative error"] = table["standard error"] / table["value"].abs()
    return table.set_index("parameter")


def _needs_measurements(model: Model, aligned: Aligned, warmup: int) -> bool:
    """Whether there is noise in the equations, but for a search's sum with a usable free run."""
    noisy = model.dynamic and any(each.noise for each in model.equations)
    if noisy and model.is_plain:
        try:
            return bool(model.rmse(aligned, warmup) > np.nanstd(aligned.measured))
        except DivergenceError:
            pass
    return noisy


def _of_free_run(model: Model, aligned: Aligned, warmup: int) -> tuple[list[str], Floats, Floats]:
    """The `Estimation.sensitivities` of the plant, under each disturbance of up to two states."""
    errors, disturbances = np.atleast_2d(model.residuals(aligned, warmup).T), []
    for name, row in zip(model.outputs, errors, strict=True):
        own = model.defined[name].disturbance
        usable = own and len(own.ar) <= 2 and len(own.ma) <= 1
        disturbances.append(own if own and usable else Disturbance(np.nan_to_num(rms(row)) or 1.0))
    lowerings = model.lowerings.plant
    records = lowerings.on(aligned, warmup * model.dynamic, model.dynamic)[1]
    estimation = Estimation(records, lowerings.scheme_on(aligned), aligned.steps is not None)
    return estimation.sensitivities(model.without_disturbances(), disturbances)


def _of_innovations(
    model: Model, aligned: Aligned, warmup: int
) -> tuple[list[str], Floats, Floats]:
    """The same of the estimator's innovations, by differences: the plant need not be stable."""
    unscored = np.isnan(np.atleast_2d(model.residuals(aligned, warmup, 1).T))
    scheme = model.lowerings.scheme_on(aligned)
    records = model.lowerings.on(aligned, warmup, True)[1]
    program, names, *_ = Estimation(records, scheme, aligned.steps is not None).lowered(model)
    found = simulation.tracked(program, records)
    jacobian = np.empty((*unscored.shape, len(names)))
    deviations = np.where(unscored, np.nan, np.sqrt(found.variances))
    for column, place in enumerate(tunable(program)):
        values = program.values.copy()
        values[place] += (step := _NUDGE * (abs(values[place]) or 1.0))
        moved = simulation.tracked(program._replace(values=values), records)
        jacobian[..., column] = (found.innovations - moved.innovations) / (step * deviations)
    return names, jacobian, found.innovations / deviations


def _standard_errors(jacobian: Floats, residuals: Floats, bounds: Ints) -> Floats:
    """From a Jacobian [output, row, number] and residuals [output, row], NaN where not scored."""
    from scipy.sparse.linalg import spsolve_triangular  # slow to import

    scored = ~np.isnan(residuals)
    scales = np.linalg.norm(jacobian[scored], axis=0)
    scales[scales == 0] = 1.0
    basis, strengths, directions = np.linalg.svd(jacobian[scored] / scales, full_matrices=False)
    fixed = strengths > _RESOLUTION * strengths[0]
    coloured, white = np.zeros((*scored.shape, fixed.sum())), np.zeros(scored.shape)
    coloured[scored], segment = basis[:, fixed], np.repeat(bounds[:-1], np.diff(bounds))
    # For a whitener W, Σ = σ² W⁻¹ W⁻ᵀ. The outputs' white parts may be correlated with each other.
    for i in np.flatnonzero(scored.any(axis=1)):
        rows = np.flatnonzero(scored[i])
        whitener = fit_whitener(residuals[i, rows], segment, rows).matrix
        coloured[i, rows] = spsolve_triangular(whitener.T.tocsr(), coloured[i, rows], lower=False)
        white[i, rows] = whitener @ residuals[i, rows] / np.sqrt(len(rows))
    covariance = white @ white.T * len(basis) / (len(basis) - fixed.sum())
    middle = np.tensordot(coloured, np.tensordot(covariance, coloured, 1), ((0, 1), (0, 1)))
    spread = directions[fixed].T / strengths[fixed]
    loose = (np.abs(directions[~fixed]) > 1e-3).any(axis=0)
    return np.where(loose, np.inf, np.sqrt(np.vecdot(spread @ middle, spread)) / scales)


def _numbers(model: Model) -> pd.DataFrame:
    """Each fitted number by its name in `numbered`, with the first operation that it is part of."""
    system, found = model.numbered(), {}

    def shown(number: nodes.Number) -> str:
        return number.name if number.name in model.values else number.name.replace("#", "θ")

    trees = [(t, each.kind == Kind.DIFFERENCE) for each in system.equations for t in each.trees]
    for tree, sampled in [*trees, *((each.body, False) for each in system.functions)]:
        dialect = replace(printing.plain(sampled, 4), special=lambda number, _: shown(number))
        parts = dict(nodes.walk(tree))
        for path, node in parts.items():
            if isinstance(node, nodes.Number) and not node.fixed and node.name not in found:
                texts = [dialect.write(_elided(parts[path[:-1]], n)) for n in range(5, 0, -1)]
                where = next((text for text in texts if len(text) <= _CHARACTERS), texts[-1])
                found[node.name] = shown(node), where, node.value
    return pd.DataFrame(found.values(), [*found], ["parameter", "where", "value"])


def _elided(node: nodes.Node, depth: int) -> nodes.Node:
    if not isinstance(node, nodes.Call):
        return node
    if not depth:
        return nodes.Number(0.0, True, "…")
    return nodes.Call(node.name, tuple(_elided(arg, depth - 1) for arg in node.args))
