"""Between the thesis's genes, on the [0, 1] scale with back-shifts, and the user's units.

Protected operators are written out, with δ = `GUARD`: a/(b + δ), (|a| + δ)^b, log(|a| + δ) and
√|a|. Scale factors and `fixed` constants are folded together. Other constants stay as they are,
and in their order, so that tuned values can be written back into the gene.
"""

from collections.abc import Mapping
from typing import NamedTuple

from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import Call, Node, Number, Signal, call, map_signals
from workbench.model.expression.simplifying import simplify
from workbench.papers.methods.operators import SHIFTS

GUARD = 1e-6  # scaling puts an exact zero in every column
_NEVER_NEGATIVE = ("abs", "exp", "pow", "sqrt", "square")

Scales = Mapping[str, tuple[float, float]]
"""Each column's lowest value and its span."""


class Affine(NamedTuple):
    """The value gain * (tree + offset), or just `offset` if there is no tree."""

    gain: float
    tree: Node | None
    offset: float = 0.0

    def inner(self) -> Node:
        """The tree of tree + offset."""
        if self.tree is None:
            return Number(self.offset, True)
        return Call("add", (self.tree, Number(self.offset, True))) if self.offset else self.tree

    def whole(self) -> Node:
        """The tree of the value."""
        inner = self.inner()
        return inner if self.gain == 1.0 else Call("mul", (Number(self.gain, True), inner))

    def plus(self, number: float) -> "Affine":
        """The value plus `number`."""
        return Affine(self.gain, self.tree, self.offset + number / self.gain)

    def times(self, number: float) -> "Affine":
        """The value times `number`."""
        if self.tree is None:
            return Affine(1.0, None, self.offset * number)
        product = Affine(self.gain * number, self.tree, self.offset)
        return product if 1e-100 < abs(product.gain) < 1e100 else Affine(1.0, product.whole())


def scales_of(problem: Problem) -> Scales:
    """The scaling that takes each column of the search's data to [0, 1]."""
    return {name: (low, high - low or 1.0) for name, (low, high) in problem.origin.ranges.items()}


def unscaled(gene: Node, scales: Scales, shift: int = 0) -> Affine:
    """The gene's value, from signals in the user's units that carry their whole lags."""
    if isinstance(gene, Call):
        name, args = gene
        if name in SHIFTS:
            return unscaled(args[0], scales, shift + SHIFTS[name])
        return _applied(name, [unscaled(arg, scales, shift) for arg in args])
    if isinstance(gene, Signal):
        low, span = scales[gene.name]
        return Affine(1.0 / span, Signal(gene.name, gene.lag + shift), -low)
    return Affine(1.0, None, gene.value) if gene.fixed else Affine(1.0, gene)


def rescaled(node: Node, scales: Scales) -> Node:
    """The gene that has the value of `node`, a tree in the user's units."""

    def restore(signal: Signal) -> Node:
        low, span = scales[signal.name]
        return Affine(1.0, call("mul", Number(span, True), signal), low).whole()

    return map_signals(node, restore)


def _applied(name: str, args: list[Affine]) -> Affine:
    a, b = args[0], args[-1]
    if name == "add":
        return _sum(a, b)
    if name == "sub":
        return _sum(a, b.times(-1.0))
    if name == "mul":
        if a.tree is None or b.tree is None:
            return b.times(a.offset) if a.tree is None else a.times(b.offset)
        return Affine(1.0, Call(name, (a.inner(), b.inner()))).times(a.gain * b.gain)
    if name == "div":
        b = b.plus(GUARD)
        if b.tree is None and b.offset:
            return a.times(1.0 / b.offset)
        return Affine(1.0, Call(name, (a.inner(), b.inner()))).times(a.gain / b.gain)
    if name == "sqrt":
        a = args[0] = _magnitude(a)
    elif name in ("log", "pow"):
        args[0] = _magnitude(a).plus(GUARD)
    if all(arg.tree is None for arg in args):
        folded = simplify(Call(name, tuple([arg.inner() for arg in args])))
        return (
            Affine(1.0, None, folded.value) if isinstance(folded, Number) else Affine(1.0, folded)
        )
    if power := {"sqrt": 0.5, "square": 2, "cube": 3}.get(name):
        return Affine(1.0, Call(name, (a.inner(),))).times(a.gain**power)
    return Affine(1.0, Call(name, tuple([arg.whole() for arg in args])))


def _sum(a: Affine, b: Affine) -> Affine:
    if a.tree is None or b.tree is None:
        return b.plus(a.offset) if a.tree is None else a.plus(b.offset)
    ratio = b.gain / a.gain
    other = b.tree if abs(ratio) == 1.0 else Call("mul", (Number(abs(ratio), True), b.tree))
    tree = Call("add" if ratio > 0 else "sub", (a.tree, other))
    return Affine(a.gain, tree, a.offset + ratio * b.offset)


def _magnitude(a: Affine) -> Affine:
    if a.tree is None:
        return Affine(1.0, None, abs(a.offset))
    if isinstance(a.tree, Call) and a.tree.name in _NEVER_NEGATIVE and a.offset >= 0:
        return Affine(abs(a.gain), a.tree, a.offset)
    return Affine(abs(a.gain), Call("abs", (a.inner(),)))
