"""The one printer. A `Dialect` is the small table that fits it to a language."""

import keyword
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from workbench.model.expression.nodes import DELAY, Call, Node, Number, Signal, negated, summands
from workbench.model.primitives import FILTERS, PRIMITIVES

SUM, PRODUCT, UNARY, POWER, ATOM = range(5)

# For each operator: how tightly it binds, and what each operand must reach to need no brackets.
_BINDING = {
    "mul": (PRODUCT, (PRODUCT, POWER)),
    "div": (PRODUCT, (PRODUCT, POWER)),
    "neg": (UNARY, (POWER,)),
    "pow": (POWER, (ATOM, ATOM)),
    "square": (POWER, (ATOM,)),
    "cube": (POWER, (ATOM,)),
}
OPERATORS = {"mul": "{}*{}", "div": "{}/{}", "neg": "-{}"}
_LATEX_ESCAPES = {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", "<": "<", ">": ">"}


@dataclass(frozen=True)
class Dialect:
    """How a language writes numbers, signals and operations.

    `operators` and `functions` hold templates with a `{}` for each argument. An operator's
    operands are bracketed as needed. Any other operation is written `name(arguments)`. The
    operator "times", if there is one, is the product whose second factor starts with a digit.
    `special` may spell a number in another way than by the text of its value.
    """

    number: Callable[[float], str]
    signal: Callable[[Signal], str]
    operators: Mapping[str, str]
    functions: Mapping[str, str]
    brackets: str = "({})"
    special: Callable[[Number, str], str | None] = lambda *_: None

    def write(self, node: Node) -> str:
        """`node` in this language."""
        return self._operand(node, SUM)

    def _operand(self, node: Node, needed: int) -> str:
        text, binding = self._bound(node)
        return text if binding >= needed else self.brackets.format(text)

    def _bound(self, node: Node) -> tuple[str, int]:
        if isinstance(node, Number):
            text = self.number(node.value)
            if special := self.special(node, text):
                return special, ATOM
            return text, UNARY if text.startswith("-") or " " in text else ATOM
        if isinstance(node, Signal):
            return self.signal(node), ATOM
        name, args = node
        if name in ("add", "sub"):
            first, *rest = summands(node)
            return self._operand(first, SUM) + "".join(map(self._summand, rest)), SUM
        if name not in self.operators:
            template = self.functions.get(name, f"{name}({', '.join(['{}'] * len(args))})")
            return template.format(*map(self.write, args)), POWER if name == "div" else ATOM
        binding, needs = _BINDING[name]
        if name == "mul" and _is_plain(args[0]) and not _leads_with_number(args[1]):
            needs = (PRODUCT, PRODUCT if not self._is_negative(args[1]) else POWER)
        elif name in ("mul", "div") and _is_weighted(args[0]):
            needs = (POWER, POWER)
        operands = list(map(self._operand, args, needs))
        if name == "mul" and "times" in self.operators and re.match(r"\{*\d", operands[1]):
            name = "times"
        return self.operators[name].format(*operands), binding

    def _summand(self, term: Node) -> str:
        if self._is_negative(term):
            return " - " + self._operand(negated(term), PRODUCT)
        return " + " + self._operand(term, PRODUCT)

    def _is_negative(self, node: Node) -> bool:
        match node:
            case (Number() as weight) | Call("mul" | "div", (Number() as weight, _)):
                return weight.value < 0 and not weight.name
        return isinstance(node, Call) and node.name == "neg"


def _is_plain(node: Node) -> bool:
    return isinstance(node, Number) and not node.name


def _leads_with_number(node: Node) -> bool:
    return _is_plain(node) or _is_weighted(node)


def _is_weighted(node: Node) -> bool:
    return isinstance(node, Call) and node.name == "mul" and _is_plain(node.args[0])


def quote(name: str) -> str:
    """A column's name as an equation spells it: in backticks unless it is a plain identifier."""
    plain = re.fullmatch(r"[^\W\d]\w*", name) and name.isidentifier()
    return name if plain and not keyword.iskeyword(name) else f"`{name.replace('`', '``')}`"


def latex_name(name: str) -> str:
    """A column's name for LaTeX's math mode, where none of its characters is a command."""
    if re.fullmatch("[A-Za-z]", name):
        return name

    def escape(run: str) -> str:
        if run in _LATEX_ESCAPES:
            return f"{{{_LATEX_ESCAPES[run]}}}"
        return "\\" + run if run in set("#$%&_{}") else rf"\text{{{run}}}"

    return "".join(map(escape, re.findall(r"[^#$%&_{}\\^~<>]+|.", " ".join(name.split()))))


def _sample(signal: Signal, dynamic: bool) -> str:
    return f"[k-{signal.lag}]" if signal.lag else "[k]" * dynamic


def decimal(digits: int | None, value: float) -> str:
    """`value` to so many significant `digits`, or exactly."""
    return repr(float(value)).removesuffix(".0") if digits is None else f"{value:.{digits}g}"


def _latex_number(digits: int | None, value: float) -> str:
    mantissa, _, exponent = decimal(digits, value).partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def plain(dynamic: bool, digits: int | None = None) -> Dialect:
    """The text that `parsing.parse` reads, at full precision unless `digits` is given."""
    return Dialect(
        partial(decimal, digits),
        lambda signal: quote(signal.name) + _sample(signal, dynamic),
        {**OPERATORS, "pow": "{}**{}", "square": "{}**2", "cube": "{}**3"},
        {},
        special=lambda number, _: number.name and quote(number.name),
    )


def latex(
    dynamic: bool, digits: int | None = None, functions: Iterable[tuple[str, int]] = ()
) -> Dialect:
    """LaTeX for math mode, with the user's `functions`: (name, count of arguments)."""
    templates = {name: primitive.latex for name, primitive in PRIMITIVES.items()}
    arities = {name: each.arity for name, each in FILTERS.items()} | {DELAY: 2}
    for name, arity in (arities | dict(functions)).items():
        operator = rf"\operatorname{{{name}}}" if name in arities else latex_name(name)
        operator = operator.replace("{", "{{").replace("}", "}}")
        templates[name] = rf"{operator}\left({', '.join(['{}'] * arity)}\right)"
    return Dialect(
        partial(_latex_number, digits),
        lambda signal: latex_name(signal.name) + _sample(signal, dynamic),
        {name: templates[name] for name in _BINDING if name != "div"} | {"times": r"{} \cdot {}"},
        templates,
        r"\left({}\right)",
        lambda number, _: number.name and latex_name(number.name),
    )
