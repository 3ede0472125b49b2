"""A system's own functions, written out: where they are called, and with which values."""

from collections.abc import Iterable, Mapping

import numpy as np

from workbench.arrays import Floats
from workbench.model import simulation
from workbench.model.expression.nodes import (
    DELAY,
    Call,
    Node,
    Number,
    delayed,
    map_signals,
    postfix,
)
from workbench.model.system import Function, System


def expanded(node: Node, functions: Iterable[Function]) -> Node:
    """`node` with the bodies of some `functions` in place of their calls."""
    known = {each.name: each for each in functions}

    def written(node: Node) -> Node:
        if not isinstance(node, Call):
            return node
        args = tuple(map(written, node.args))
        if (function := known.get(node.name)) is None:
            return Call(node.name, args)
        given = dict(zip(function.arguments, args, strict=True))
        return map_signals(written(function.body), lambda signal: given[signal.name])

    return written(node) if known else node


def opened_terms(system: System, name: str) -> list[Node]:
    """The terms of an equation with the user's functions written out, but not the found parts."""
    own = [each for each in system.functions if not each.found]
    return [expanded(term, own) for term in system.defined[name].terms]


def uses(system: System, part: str) -> list[tuple[Node, ...]]:
    """The arguments of each distinct call of a found part."""
    nodes = postfix(term for name in system.defined for term in opened_terms(system, name))
    return list(dict.fromkeys(n.args for n in nodes if type(n) is Call and n.name == part))


def traced(system: System, tree: Node, columns: Mapping[str, Floats]) -> Floats:
    """The value of `tree` along some signals of `system`. Dead times are rounded to whole rows."""

    def lagged(node: Node) -> Node:
        match node:
            case Call(name, (source, Number(seconds))) if name == DELAY:
                return delayed(lagged(source), round(seconds / (system.period or 1.0)))
            case Call(name, args):
                return Call(name, tuple(map(lagged, args)))
        return node

    return simulation.tabulated(lagged(expanded(tree, system.functions)), columns)


def visited(system: System, part: str, columns: Mapping[str, Floats]) -> dict[str, Floats]:
    """The values that each argument of a found part takes along some signals, in all its calls."""
    calls = [[traced(system, arg, columns) for arg in args] for args in uses(system, part)]
    return dict(zip(system.parts[part].arguments, np.hstack(calls), strict=True))
