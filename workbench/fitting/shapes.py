"""Whether the found parts of a model have the shapes that its template states."""

from collections.abc import Mapping

import numpy as np

from workbench.arrays import Floats
from workbench.model.expression.nodes import Node
from workbench.model.functions import traced, visited
from workbench.model.notation import Shape
from workbench.model.system import System
from workbench.model.template import Template

_POINTS, _MARGIN = 400, 0.03  # the second is a share of an argument's range
_ROUND_OFF = 1e-10


def points(ends: Mapping[str, tuple[float, float]]) -> dict[str, Floats]:
    """Points that fill a box, with a share of them on each of its faces."""
    rng = np.random.RandomState(0)  # unlike a Generator, the same in every NumPy
    shares = np.linspace(-0.05, 1.05, _POINTS).clip(0, 1)
    return {
        name: low + (high - low) * rng.permutation(shares) for name, (low, high) in ends.items()
    }


def _ends(values: Floats) -> tuple[float, float]:
    """A little more than the range of some values, but on their side of zero."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    below, above = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
    return max(below, 0.0) if low >= 0 else below, min(above, 0.0) if high <= 0 else above


def has_shape(system: System, body: Node, shape: Shape, arguments: Mapping[str, Floats]) -> bool:
    """Whether a function's `body` has a shape over the range of the values of its `arguments`."""
    ends = {name: _ends(values) for name, values in arguments.items()}
    box, names = points(ends), [*ends] if shape.place is None else [[*ends][shape.place]]
    values = traced(system, body, box)
    slack = _ROUND_OFF * np.abs(values).max()
    if shape.kind == "positive":
        return bool(values.min() >= -slack)
    if shape.kind == "zero at zero":
        zeros = {name: np.zeros(_POINTS) for name in names}
        return bool(np.abs(traced(system, body, box | zeros)).max() <= slack)
    sign = 1 if shape.kind == "increasing" else -1
    for name in names:
        further = np.minimum(box[name] + np.ptp(ends[name]) / _POINTS, ends[name][1])
        if not (sign * (traced(system, body, box | {name: further}) - values)).min() >= -slack:
            return False
    return True


def lacking(template: Template, model: System, columns: Mapping[str, Floats]) -> str:
    """The first shape that a part of `model` lacks along some signals, in words, or else ""."""
    for name, shapes in template.shapes.items():
        arguments = visited(model, name, columns) if shapes else {}
        for shape in shapes:
            if not has_shape(model, model.parts[name].body, shape, arguments):
                return f"{name!r} is not {shape.kind}"
    return ""
