"""How well the data fixes each of a model's numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data import Aligned, Dataset, Tables
from workbench.model.expression import nodes, printing
from workbench.model.kernels import program
from workbench.model.model import Model

_LARGEST_ORDER, _CHARACTERS = 20, 48
_RESOLUTION = 1e-7  # a direction this much weaker than the strongest is lost in the differences


def parameters(model: Model, data: Tables | Dataset, warmup: int | None = None) -> pd.DataFrame:
    """Each fitted number with `where` it stands, its `value` and its `standard error`.

    The errors are those of a least-squares fit of the free run to `data`: (JᵀJ)⁻¹ JᵀΣJ (JᵀJ)⁻¹,
    where Σ is the covariance of an autoregression of the residuals. They are infinite for numbers
    that others can make up for entirely.
    """
    aligned = model.align(data)
    residuals = model.residuals(aligned, warmup)
    scored, places = ~np.isnan(residuals), program.parameters(model.program)
    if scored.sum() <= len(places):
        raise ValueError(f"{scored.sum()} scored rows cannot fix {len(places)} numbers.")
    size = np.nanmax(np.abs(aligned.signals[-1]))
    jacobian = np.empty((len(places), scored.sum()))
    for row, place in zip(jacobian, places, strict=True):
        row[:] = _derivative(model, aligned, warmup, place, residuals, size)[scored]
    values = model.program.values[places]
    errors = _standard_errors(jacobian, residuals[scored]) if len(places) else values
    where = _places(model)
    with np.errstate(all="ignore"):
        return pd.DataFrame(
            {
                "where": where.values(),
                "value": values,
                "standard error": errors,
                "relative error": errors / np.abs(values),
            },
            pd.Index(where, name="parameter"),
        )


def _derivative(
    model: Model, data: Aligned, warmup: int | None, place: int, base: Floats, size: float
) -> Floats:
    """A second-order difference, over a step that lifts the change clear of round-off."""

    def change(step: float) -> Floats:
        values = model.program.values.copy()
        values[place] += step
        moved = replace(model, terms=program.with_values(model.terms, values))
        return base - moved.residuals(data, warmup)

    first = 1e-7 * (abs(model.program.values[place]) or 1.0)
    for step in first * 100.0 ** np.arange(12):
        near = change(step)
        if np.nanmax(np.abs(near)) > 1e-7 * size:
            derivative: Floats = (4 * near - change(2 * step)) / (2 * step)
            return derivative
    return np.zeros(len(base))


def _standard_errors(jacobian: Floats, residuals: Floats) -> Floats:
    from scipy.signal import lfilter  # slow to import

    scales = np.linalg.norm(jacobian, axis=1)
    jacobian /= np.where(scales > 0, scales, 1.0)[:, None]
    basis, strengths, directions = np.linalg.svd(jacobian.T, full_matrices=False)
    fixed = strengths > _RESOLUTION * strengths[0]
    denominator, variance = _autoregression(residuals)
    variance *= len(residuals) / (len(residuals) - fixed.sum())
    # Σ = σ² H Hᵀ for the noise filter H, and Hᵀ is H run backwards in time.
    coloured = np.asarray(lfilter([1.0], denominator, basis.T[fixed, ::-1]))
    spread = directions[fixed].T / strengths[fixed]
    variances = variance * np.vecdot(spread @ (coloured @ coloured.T), spread)
    loose = (np.abs(directions[~fixed]) > 1e-3).any(axis=0)
    return np.where(loose, np.inf, np.sqrt(variances) / np.where(loose, 1.0, scales))


def _autoregression(residuals: Floats) -> tuple[Floats, float]:
    """The polynomial and the innovations' variance of lowest BIC, by Burg's method."""
    count, polynomial, variance = len(residuals), np.ones(1), float(np.mean(residuals**2))
    forward = backward = residuals
    best = polynomial, variance
    for _ in range(min(_LARGEST_ORDER, count // 10)):
        forward, backward = forward[1:], backward[:-1]
        energy = forward @ forward + backward @ backward
        reflection = float(-2 * (forward @ backward) / (energy or 1.0))
        forward, backward = forward + reflection * backward, backward + reflection * forward
        polynomial = np.append(polynomial, 0.0)
        polynomial = polynomial + reflection * polynomial[::-1]
        variance *= 1 - reflection**2
        if variance * count ** ((len(polynomial) - len(best[0])) / count) < best[1]:
            best = polynomial, variance
    return best


def _places(model: Model) -> dict[str, str]:
    """The names θ1, θ2, … of the fitted numbers, each with the operation that it is part of."""
    plain = printing.plain(model.dynamic, 4)
    dialect = replace(plain, signal=lambda each: each.name if each.lag < 0 else plain.signal(each))
    found: dict[str, str] = {}
    for term in model.terms:
        paths: dict[str, nodes.Path] = {}
        for path, node in nodes.walk(term):
            if isinstance(node, nodes.Number) and not node.fixed:
                paths[name := f"θ{len(found) + len(paths) + 1}"] = path
                term = nodes.replace(term, path, nodes.Signal(name, -1))
        parts = dict(nodes.walk(term))
        for name, path in paths.items():
            texts = (dialect.write(_elided(parts[path[:-1]], depth)) for depth in (5, 4, 3, 2))
            shortest = dialect.write(_elided(parts[path[:-1]], 1))
            found[name] = next((text for text in texts if len(text) <= _CHARACTERS), shortest)
    return found


def _elided(node: nodes.Node, depth: int) -> nodes.Node:
    if not isinstance(node, nodes.Call):
        return node
    if not depth:
        return nodes.Signal("…", -1)
    return nodes.Call(node.name, tuple(_elided(arg, depth - 1) for arg in node.args))
