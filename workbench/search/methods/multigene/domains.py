"""Whether the form of an expression alone keeps it defined, whatever its signals do."""

from collections.abc import Container

from workbench.model.expression.nodes import Call, Node, Number, Signal, signals
from workbench.model.primitives import FILTERS


def is_positive(node: Node, positive: Container[str], or_zero: bool = False) -> bool:
    """Whether `node` stays above zero, given the signals that are `positive`."""
    if isinstance(node, Number):
        return node.value > 0
    if isinstance(node, Signal):
        return node.name in positive
    name, args = node
    if name in ("add", "max"):
        bounded = (all if name == "add" else any)(is_positive(arg, positive, True) for arg in args)
        return bounded and (or_zero or any(is_positive(arg, positive) for arg in args))
    if name in ("exp", "ramp") or (or_zero and name in ("square", "abs")):
        return True
    if name in ("pow", "lowpass"):
        return is_positive(args[0], positive, or_zero)
    keeps_sign = name in ("mul", "div", "min", "square", "cube", "abs", "sqrt")
    return keeps_sign and all(is_positive(arg, positive, or_zero) for arg in args)


def is_defined(node: Node, positive: Container[str], output: str) -> bool:
    """Whether every function is inside its domain, and no filter reads `output`."""
    if not isinstance(node, Call):
        return True
    name, args = node
    if name in FILTERS and (
        not isinstance(args[1], Number) or any(signal.name == output for signal in signals(node))
    ):
        return False
    if name in ("div", "log") and not is_positive(args[-1], positive):
        return False
    if name in ("sqrt", "pow"):
        takes_zero = name == "sqrt" or is_positive(args[1], positive)
        if not is_positive(args[0], positive, takes_zero):
            return False
    return all(is_defined(arg, positive, output) for arg in args)
