"""A LaTeX display of the system, with all that a reader needs to compute it."""

from collections.abc import Iterator

from workbench.export.formulas import definition
from workbench.export.subject import Subject
from workbench.export.target import Target
from workbench.model.expression import printing
from workbench.model.expression.nodes import Call, Node, Number, Signal, call, postfix, total
from workbench.model.primitives import FILTERS, PRIMITIVES
from workbench.model.step import recursion
from workbench.model.system import Equation, Kind

_TIMELESS, _SAMPLED = printing.latex(dynamic=False), printing.latex(dynamic=True)


def write(subject: Subject) -> str:
    """A `gather*` environment, for the amsmath package."""
    model = subject.equation
    trees = [term for each in model.equations for term in each.terms]
    trees += [each.body for each in model.functions]
    calls = [node for node in postfix(trees) if isinstance(node, Call)]
    units = [
        rf"{printing.latex_name(name)} \text{{ in }} {_upright(subject.units[name])}"
        for name in (*model.outputs, *model.inputs)
        if subject.units.get(name)
    ]
    hidden = ", ".join(map(printing.latex_name, model.hidden))
    lines = [
        model.latex(digits=None),
        *dict.fromkeys(filter(None, map(_definition, calls))),
        *[rf"\text{{not measured: }} {hidden}"] * bool(hidden),
        *(line for each in model.equations for line in _noise(each)),
        *map(_upright, subject.timing),
        *units,
    ]
    return "\\begin{gather*}\n" + " \\\\\n".join(lines) + "\n\\end{gather*}\n"


def _upright(text: str) -> str:
    return rf"\text{{{text}}}" if text.isalpha() else printing.latex_name(text)


def _weighted(parts: dict[Signal, float]) -> str:
    terms = (each if w == 1 else call("mul", Number(w), each) for each, w in parts.items() if w)
    return _SAMPLED.write(total(terms))


def _noise(equation: Equation) -> Iterator[str]:
    name, white = printing.latex_name(equation.name), r"\text{ white, of deviation }"
    if equation.noise:
        rate = r" \text{ in a second}" * (equation.kind == Kind.DIFFERENTIAL)
        deviation = _TIMELESS.number(equation.noise)
        yield rf"\text{{noise in the equation of }} {name} \text{{:}} {white} {deviation}{rate}"
    if found := equation.disturbance:
        parts = {Signal("d", lag): weight for lag, weight in enumerate(found.ar, 1)}
        parts |= {Signal("e", lag): weight for lag, weight in enumerate((1.0, *found.ma))}
        mean = f"{' - ' if found.mean < 0 else ' + '}{_TIMELESS.number(abs(found.mean))}"
        yield (
            rf"\text{{measured }} {name} = {name} + d{mean * bool(found.mean)}, "
            rf"\quad d[k] = {_weighted(parts)}, "
            rf"\quad e {white} {_TIMELESS.number(found.deviation)}"
        )


def _definition(node: Call) -> str | None:
    """What a function means, unless it is one that every reader knows or the system defines."""
    if node.name in FILTERS and all(isinstance(arg, Number) for arg in node.args[1:]):
        parts = zip((Signal("x"), Signal("z", 1), Signal("z", 2)), recursion(node), strict=False)
        left = _TIMELESS.write(call(node.name, Signal("x"), *node.args[1:]))
        return rf"{left} = z, \quad z[k] = {_weighted(dict(parts))}"
    primitive = PRIMITIVES.get(node.name)
    if not (primitive and primitive.definition and node.name in primitive.latex):
        return None
    args: list[Node] = [Signal(letter) for letter in "ab"[: primitive.arity]]
    return f"{_TIMELESS.write(call(node.name, *args))} = {_TIMELESS.write(definition(node.name))}"


TARGET = Target("LaTeX", ".tex", write)
