"""Writes the parts of a structure as trees."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import groupby

from workbench.model.expression.nodes import ZERO, Call, Node, Number, call, total
from workbench.search.methods.states.shapes import BOUNDS, ROOT, SHAPES
from workbench.search.methods.states.structure import Factor, Limit, Structure, Term, Variable

Reader = Callable[[Variable], Node]
_POWERS = {2: "square", 3: "cube"}


class Trees:
    """The trees of a structure, in which each variable is what some reader makes of it."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure

    def number(self, name: str) -> Number:
        """A number, which keeps its name unless it is pinned."""
        value, pinned = self._structure.values[name], name in self._structure.pinned
        return Number(value, True) if pinned else Number(value, False, name)

    def factor(self, factor: Factor, read: Reader) -> Node:
        """A factor. The root of a state that stops at zero needs no guard."""
        z = read(factor.variable)
        if factor.shape == BOUNDS:
            z = call("max", z, self.number(factor.centre)) if factor.centre else z
            return call("min", z, self.number(factor.width)) if factor.width else z
        if factor.other is not None:
            ratio, other = self.number(factor.ratio), read(factor.other)
            unit = ratio.fixed and abs(ratio.value) == 1
            operation = "sub" if unit and ratio.value < 0 else "add"
            z = call(operation, z, other if unit else call("mul", ratio, other))
        if factor.centre:
            z = Call("sub", (z, self.number(factor.centre))[:: factor.sign])
        elif factor.sign < 0:
            z = call("neg", z)
        elif factor == Factor(factor.variable, ROOT) and self._stops_at_zero(factor.variable):
            return call("sqrt", z)
        return SHAPES[factor.shape].write(z, self.number(factor.width) if factor.width else ZERO)

    def _stops_at_zero(self, variable: Variable) -> bool:
        limits = self._structure.limits
        return any(
            each[:2] == (variable, -1) and self.number(each.level) == ZERO for each in limits
        )

    def product(self, factors: Iterable[Factor], read: Reader) -> Node:
        """The product of one or more factors, of which like ones stand together."""
        trees: list[Node] = []
        for factor, likes in groupby(factors):
            tree, power = self.factor(factor, read), len([*likes])
            trees += [call(_POWERS[power], tree)] if power in _POWERS else [tree] * power
        return reduce(lambda a, b: Call("mul", (a, b)), trees)

    def term(self, term: Term, read: Reader) -> Node:
        """A term with its weight."""
        tree: Node = self.number(term.weight)
        if term.factors:
            tree = Call("mul", (tree, self.product(term.factors, read)))
        return tree if term.sign > 0 else call("neg", tree)

    def sum(self, terms: Iterable[Term], read: Reader) -> Node:
        """The sum of some terms, or zero."""
        return total([self.term(term, read) for term in terms] or [ZERO])

    def limited(self, tree: Node, limits: Iterable[Limit]) -> Node:
        """`tree` held within some limits."""
        for limit in limits:
            tree = call("min" if limit.side > 0 else "max", tree, self.number(limit.level))
        return tree
