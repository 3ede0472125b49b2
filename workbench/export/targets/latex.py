"""A LaTeX display of the equation, with all that a reader needs to compute it."""

from workbench.export.step import Recursion, defined
from workbench.export.subject import Subject
from workbench.export.target import Target
from workbench.model.expression import printing
from workbench.model.expression.nodes import Call, Node, Number, Signal, call, total, walk
from workbench.model.primitives import FILTERS, PRIMITIVES


def write(subject: Subject) -> str:
    """A `gather*` environment, for the amsmath package."""
    equation = subject.equation
    calls = [node for _, node in walk(equation.expression) if isinstance(node, Call)]
    units = [
        rf"{printing.latex_name(name)} \text{{ in }} {_upright(subject.units[name])}"
        for name in (equation.output, *equation.inputs)
        if subject.units.get(name)
    ]
    lines = [
        equation.latex(digits=None),
        *dict.fromkeys(filter(None, map(_definition, calls))),
        _upright(subject.timing),
        *units,
    ]
    return "\\begin{gather*}\n" + " \\\\\n".join(lines) + "\n\\end{gather*}\n"


def _upright(text: str) -> str:
    return rf"\text{{{text}}}" if text.isalpha() else printing.latex_name(text)


def _definition(node: Call) -> str | None:
    """What a function means, unless it is one that every reader knows."""
    timeless = printing.latex(dynamic=False)
    if node.name in FILTERS:
        z = Recursion.of("z", node)
        parts = {Signal("x"): z.gain, Signal("z", 1): z.a1, Signal("z", 2): z.a2}
        right = total(call("mul", Number(weight), each) for each, weight in parts.items() if weight)
        left = timeless.write(call(node.name, Signal("x"), *node.args[1:]))
        return rf"{left} = z, \quad z[k] = {printing.latex(dynamic=True).write(right)}"
    primitive = PRIMITIVES[node.name]
    if not primitive.definition or node.name not in primitive.latex:
        return None
    args: list[Node] = [Signal(letter) for letter in "ab"[: primitive.arity]]
    return f"{timeless.write(call(node.name, *args))} = {timeless.write(defined(node.name, args))}"


TARGET = Target("LaTeX", ".tex", write)
