"""How well the data fixes each of a model's numbers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.arrays import Flags, Floats, Ints
from workbench.caching import cached
from workbench.data import Aligned, Dataset, Tables
from workbench.fitting.estimation import Estimation
from workbench.judging.analysis.runs import rms, timed, units_of
from workbench.judging.residuals.whitening import fit_whitener
from workbench.model import simulation
from workbench.model.dimensions import number_units
from workbench.model.expression import nodes, printing
from workbench.model.kernels.program import parameters as tunable
from workbench.model.model import DivergenceError, Model
from workbench.model.system import Disturbance, Kind

_CHARACTERS = 48
_RESOLUTION = 1e-7  # a direction this much weaker than the strongest is taken to be free
_LOOSE = 1e-3  # of a gradient: so much of it along free directions leaves its function free
_UNSURE, _COLLINEAR, _LINKED = 0.5, 10.0, 0.01
_NUDGE, _SHIFT = 1e-6, 1e-3  # for differences: of a number, and of an output's deviation


def parameters(model: Model, data: Tables | Dataset, warmup: int | None = None) -> pd.DataFrame:
    """Each fitted number with `where` it stands, its `value` and its `standard error`.

    The errors are those of a least-squares fit to `data`: (JᵀJ)⁻¹ JᵀΣJ (JᵀJ)⁻¹. J and the
    residuals are whitened by the model's disturbance, and Σ is the covariance of an autoregression
    of what colour is left. They are infinite for numbers that others can make up for entirely.
    Where the columns or the text give units, those that follow for the numbers are under `unit`.
    """
    return Certainty(model, data, warmup).table.set_index("parameter")


class Certainty:
    """The `fit` of those `names` of a model's numbers that its equations read, on some data."""

    def __init__(self, model: Model, data: Tables | Dataset, warmup: int | None = None) -> None:
        aligned = model.align(data)
        self._model = timed(model, aligned)
        self._units = units_of(model, data)
        evidence = Evidence(self._model, aligned, warmup)
        self.names = evidence.names
        self.fit = Regression(evidence.jacobian, evidence.residuals, aligned.bounds).fit()

    @cached
    def table(self) -> pd.DataFrame:
        """That of `parameters`, by the names in `numbered`."""
        table = _numbers(self._model)
        table["standard error"] = pd.Series(self.fit.errors, self.names, float)
        table["relative error"] = table["standard error"] / table["value"].abs()
        units = pd.Series(number_units(self._model, self._units), table.index, "str")
        if units.notna().any():
            table["unit"] = units.fillna("")
        return table

    def confounded(self) -> list[list[str]]:
        """Groups of numbers that make up for each other. One alone has no effect at all.

        Along a weak direction, the fit moves far less than each of its numbers would move it, and
        two of those are unsure by half their values.
        """
        from scipy.sparse.csgraph import connected_components  # slow to import

        fit, numbers = self.fit, self.table.loc[self.names]
        scaled = fit.axes / fit.units
        lengths = np.linalg.norm(scaled, axis=1)
        unsure = (np.abs(fit.axes) > _UNSURE * numbers["value"].abs().to_numpy()).sum(axis=1)
        weak = fit.loose | ((unsure > 1) & (lengths > _COLLINEAR))
        directions = scaled[weak] / lengths[weak, None]
        linked = np.abs(directions.T @ directions) > _LINKED
        groups = connected_components(linked)[1]
        members = np.flatnonzero(linked.any(axis=1))
        return [
            [self.names[i] for i in members if groups[i] == g] for g in np.unique(groups[members])
        ]


class Evidence:
    """A model's whitened `residuals`, [output, row], and their `jacobian` by the numbers' `names`.

    Both are NaN where nothing is scored.
    """

    def __init__(self, model: Model, aligned: Aligned, warmup: int | None = None) -> None:
        self._model, self._aligned = model, aligned
        self._warmup = model.warmup if warmup is None else warmup
        self._scheme = model.lowerings.scheme_on(aligned)
        self._disturbances = [] if self._needs_measurements() else self._usable_disturbances()
        self.names, self.jacobian, self.residuals = self._of(aligned, True)
        if (count := np.count_nonzero(~np.isnan(self.residuals))) <= len(self.names):
            raise ValueError(f"{count} scored rows cannot fix {len(self.names)} numbers.")

    def column(self, output: int, signal: Floats) -> Floats:
        """The column that the Jacobian would have for a weight on `signal`, added to an output."""
        signals, row = self._aligned.signals.copy(), len(self._model.inputs) + output
        step = _SHIFT * (np.nanstd(signals[row]) or 1.0) / (np.abs(signal).max() or 1.0)
        signals[row] += step * signal
        moved = self._of(replace(self._aligned, signals=signals), False)[2]
        return np.asarray((moved - self.residuals) / step)

    def _needs_measurements(self) -> bool:
        """Whether the equations have noise, but for a search's sum with a usable free run."""
        model, aligned = self._model, self._aligned
        noisy = model.dynamic and any(each.noise for each in model.equations)
        if noisy and model.is_plain:
            try:
                return bool(model.rmse(aligned, self._warmup) > np.nanstd(aligned.measured))
            except DivergenceError:
                pass
        return noisy

    def _usable_disturbances(self) -> list[Disturbance]:
        """Each output's own, if it has up to two states, and else white noise."""
        model, found = self._model, []
        errors = np.atleast_2d(model.residuals(self._aligned, self._warmup).T)
        for name, row in zip(model.outputs, errors, strict=True):
            own = model.defined[name].disturbance
            usable = own and len(own.ar) <= 2 and len(own.ma) <= 1
            found.append(own if own and usable else Disturbance(np.nan_to_num(rms(row)) or 1.0))
        return found

    def _of(self, aligned: Aligned, derivatives: bool) -> tuple[list[str], Floats, Floats]:
        """The `Estimation.sensitivities` of the free run, or the same of the innovations.

        Those are by differences, and the plant need not be stable for them.
        """
        model = self._model
        lowerings = model.lowerings.plant if self._disturbances else model.lowerings
        records = lowerings.on(aligned, self._warmup * model.dynamic, model.dynamic)[1]
        estimation = Estimation(records, self._scheme, aligned.steps is not None)
        if self._disturbances:
            return estimation.sensitivities(model.without_disturbances(), self._disturbances)
        unscored = np.isnan(np.atleast_2d(model.residuals(aligned, self._warmup, 1).T))
        program, names, *_ = estimation.lowered(model)
        found = simulation.tracked(program, records)
        jacobian = np.empty((*unscored.shape, len(names)))
        deviations = np.where(unscored, np.nan, np.sqrt(found.variances))
        for column, place in enumerate(tunable(program) if derivatives else ()):
            values = program.values.copy()
            values[place] += (step := _NUDGE * (abs(values[place]) or 1.0))
            moved = simulation.tracked(program._replace(values=values), records)
            jacobian[..., column] = (found.innovations - moved.innovations) / (step * deviations)
        return names, jacobian, found.innovations / deviations


class Fit(NamedTuple):
    """A least-squares `step` of some numbers, its `covariance`, and the degrees of `freedom`.

    The rows of `axes` span the numbers, from the best fixed direction to the worst, and each moves
    the fit as much as the noise does. Those that are `loose` move nothing, and have no covariance.
    `units` are the errors that the numbers would have if each were fitted alone.
    """

    step: Floats
    covariance: Floats
    freedom: int
    axes: Floats
    loose: Flags
    units: Floats

    def is_loose(self, gradients: Floats) -> Flags:
        """Whether each of some functions of the numbers, [function, number], is left free."""
        free, scaled = self.axes[self.loose] / self.units, gradients * self.units
        free /= np.linalg.norm(free, axis=1, keepdims=True)
        along = np.linalg.norm(scaled @ free.T, axis=1)
        return np.asarray(along > _LOOSE * np.linalg.norm(scaled, axis=1))

    @property
    def errors(self) -> Floats:
        """The standard error of each number."""
        loose = self.is_loose(np.eye(len(self.step)))
        return np.where(loose, np.inf, np.sqrt(self.covariance.diagonal().clip(0)))


class Regression:
    """Fits of coloured `residuals` on any columns of a Jacobian, [output, row, number]."""

    def __init__(self, jacobian: Floats, residuals: Floats, bounds: Ints) -> None:
        from scipy.sparse.linalg import spsolve_triangular  # slow to import

        scored = ~np.isnan(residuals)
        self._count, self._noise = int(scored.sum()), rms(residuals) or 1e-100
        self._scales = np.linalg.norm(jacobian[scored], axis=0)
        self._scales[self._scales == 0] = 1.0
        basis, self._upper = np.linalg.qr(jacobian[scored] / self._scales)
        self._explained = residuals[scored] @ basis
        coloured, white = np.zeros((*scored.shape, basis.shape[1])), np.zeros(scored.shape)
        coloured[scored], segment = basis, np.repeat(bounds[:-1], np.diff(bounds))
        # For a whitener W, Σ = σ² W⁻¹ W⁻ᵀ. The outputs' white parts may be correlated.
        for i in np.flatnonzero(scored.any(axis=1) * basis.size):
            rows = np.flatnonzero(scored[i])
            whitener = fit_whitener(residuals[i, rows], segment, rows).matrix
            coloured[i, rows] = spsolve_triangular(
                whitener.T.tocsr(), coloured[i, rows], lower=False
            )
            white[i, rows] = whitener @ residuals[i, rows] / np.sqrt(len(rows))
        self._middle = np.tensordot(
            coloured, np.tensordot(white @ white.T, coloured, 1), ((0, 1), (0, 1))
        )

    def fit(self, columns: Sequence[int] | None = None) -> Fit:
        """The fit on some columns, by default on all."""
        chosen = slice(None) if columns is None else list(columns)
        scales = self._scales[chosen]
        basis, found, directions = np.linalg.svd(self._upper[:, chosen])
        strengths = np.pad(found, (0, len(scales) - len(found)))
        fixed = strengths > _RESOLUTION * strengths.max(initial=0.0)
        axes = directions / np.where(fixed, strengths, _RESOLUTION)[:, None] / scales
        solver, freedom = axes[fixed].T @ basis.T[: fixed.sum()], max(self._count - fixed.sum(), 1)
        covariance = solver @ self._middle @ solver.T * self._count / freedom
        step = solver @ self._explained
        return Fit(step, covariance, int(freedom), axes * self._noise, ~fixed, self._noise / scales)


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
