"""The functions that a state equation may apply to a signal, each declared once."""

from collections.abc import Callable
from typing import NamedTuple

from workbench.model.expression.nodes import ZERO, Node, call

LINE, ROOT, HINGE, CLIP = "line", "root", "hinge", "clip"
BOUNDS = "bounds"
"""Not bred: a variable that is held from a factor's `centre` up to its `width`, if it has them."""
EVEN, ODD = 1, -1


class Shape(NamedTuple):
    """A function of z and, if it is `wide`, of a width w. It is written with what it `needs`.

    Scaling both by s scales it by s**`degree`, and turning z round scales it by its `parity`,
    which is 0 if it has none. It is drawn as `often` as that says.
    """

    write: Callable[[Node, Node], Node]
    degree: float
    parity: int
    wide: bool
    needs: tuple[str, ...]
    often: float


def _clipped(z: Node, w: Node) -> Node:
    return call("min", call("max", z, ZERO), w)


def _of_ratio(name: str) -> Callable[[Node, Node], Node]:
    return lambda z, w: call(name, call("div", z, w))


def _saturating(z: Node, w: Node) -> Node:
    return call("div", z, call("add", w, call("abs", z)))


SHAPES = {
    LINE: Shape(lambda z, _: z, 1, ODD, False, (), 0),
    ROOT: Shape(lambda z, _: call("sqrt", call("max", z, ZERO)), 0.5, 0, False, ("sqrt",), 3),
    HINGE: Shape(lambda z, _: call("max", z, ZERO), 1, 0, False, ("max",), 2),
    "fold": Shape(lambda z, _: call("abs", z), 1, EVEN, False, ("abs",), 2),
    "square": Shape(lambda z, _: call("square", z), 2, EVEN, False, ("square",), 1),
    "cube": Shape(lambda z, _: call("cube", z), 3, ODD, False, ("cube",), 2),
    "drag": Shape(lambda z, _: call("mul", z, call("abs", z)), 2, ODD, False, ("mul", "abs"), 1),
    "tanh": Shape(_of_ratio("tanh"), 0, ODD, True, ("tanh",), 3),
    "exp": Shape(_of_ratio("exp"), 0, 0, True, ("exp",), 1.5),
    "sin": Shape(_of_ratio("sin"), 0, ODD, True, ("sin",), 1),
    CLIP: Shape(_clipped, 1, 0, True, ("min", "max"), 2),
    "monod": Shape(_saturating, 0, ODD, True, ("div", "abs"), 1),
}
