"""Reads an equation as people type it. Nothing in the text is ever run as code."""

import math
import re
from typing import NamedTuple, NoReturn

from workbench import limits
from workbench.model.expression.nodes import Call, Node, Number, Signal, call, negated, total
from workbench.model.primitives import OPERATIONS

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*)
      | (?P<quoted>`(?:[^`]|``)*`)
      | (?P<symbol>\*\*|\S)""",
    re.VERBOSE,
)
_SYMBOLS = str.maketrans("−×·", "-**")
_POWERS = {2.0: "square", 3.0: "cube"}


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


def parse(text: str) -> tuple[str, Node, bool]:
    """The output's name, the right-hand side, and whether the equation is dynamic."""
    if not isinstance(text, str):
        raise ValueError(f"An equation is text such as 'y[k] = 0.5*y[k-1] + u[k]', not {text!r}.")
    if len(text) > limits.EQUATION_CHARACTERS:
        raise ValueError(f"An equation may have {limits.EQUATION_CHARACTERS:,} characters at most.")
    return _Parser(text).equation()


class _Parser:
    """Recursive descent with Python's precedences; `^` is a power too."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = [_Token(m.lastgroup or "", m[0], m.start()) for m in _TOKEN.finditer(text)]
        self.tokens = [_Token("end", "", len(text)), *reversed(found)]
        self.dynamic, self.lead, self.depth = False, 0, 0

    def fail(self, problem: str) -> NoReturn:
        position = self.tokens[-1].position
        rest = self.text[position : position + 20]
        where = f"character {position + 1} ({rest!r})" if rest else "its end"
        raise ValueError(f"Cannot read the equation at {where}: {problem}.")

    def take(self, *symbols: str) -> str | None:
        symbol = self.tokens[-1].text.translate(_SYMBOLS)
        if symbol not in symbols:
            return None
        self.tokens.pop()
        return symbol

    def expect(self, symbol: str) -> None:
        if not self.take(symbol):
            self.fail(f"expected {symbol!r}")

    def equation(self) -> tuple[str, Node, bool]:
        output = self.name("the output's name, as in 'y[k] = ...'")
        lead = self.shift()
        self.dynamic, self.lead = lead is not None, lead or 0
        self.expect("=")
        right = self.sum()
        if len(self.tokens) > 1:
            self.fail("expected an operator such as + or *")
        return output, right, self.dynamic

    def name(self, wanted: str) -> str:
        if self.tokens[-1].kind not in ("name", "quoted"):
            self.fail(f"expected {wanted}")
        kind, text, _ = self.tokens.pop()
        return text[1:-1].replace("``", "`") if kind == "quoted" else text

    def shift(self) -> int | None:
        """The n of a [k+n], if one follows."""
        if not self.take("["):
            return None
        self.expect("k")
        samples = 0
        if sign := self.take("+", "-"):
            if not re.fullmatch("[0-9]{1,9}", self.tokens[-1].text):
                self.fail("a lag is a whole number of samples")
            samples = int(sign + self.tokens.pop().text)
        self.expect("]")
        return samples

    def sum(self) -> Node:
        terms = [self.product()]
        while sign := self.take("+", "-"):
            terms.append(self.product() if sign == "+" else negated(self.product()))
        return total(terms)

    def product(self) -> Node:
        node, weight = self.factor(), None
        if isinstance(node, Number) and self.take("*"):
            node, weight = self.factor(), node  # a weight multiplies the whole gene
        while symbol := self.take("*", "/"):
            node = call("mul" if symbol == "*" else "div", node, self.factor())
        return node if weight is None else call("mul", weight, node)

    def factor(self) -> Node:
        self.depth += 1
        if self.depth > limits.EQUATION_DEPTH:
            self.fail(f"it nests more than {limits.EQUATION_DEPTH} deep")
        if sign := self.take("+", "-"):
            node = self.factor() if sign == "+" else negated(self.factor())
        else:
            node = self.atom()
            if self.take("**", "^"):
                node = _power(node, self.factor())
        self.depth -= 1
        return node

    def atom(self) -> Node:
        if self.take("("):
            node = self.sum()
            self.expect(")")
            return node
        if self.tokens[-1].kind == "number":
            if not math.isfinite(float(self.tokens[-1].text)):
                self.fail("the number is too large")
            return Number(float(self.tokens.pop().text))
        name = self.name("a number, a name or a bracket")
        return self.function(name) if self.tokens[-1].text == "(" else self.signal(name)

    def function(self, name: str) -> Node:
        if name not in OPERATIONS:
            self.fail(
                f"{name!r} is not one of the functions {', '.join(OPERATIONS)}; "
                "a lag takes square brackets, as in u[k-1]"
            )
        self.expect("(")
        args = [self.sum()]
        while self.take(","):
            args.append(self.sum())
        if len(args) != OPERATIONS[name].arity:
            self.fail(f"{name} takes {OPERATIONS[name].arity} argument(s), not {len(args)}")
        self.expect(")")
        return Call(name, tuple(args))

    def signal(self, name: str) -> Signal:
        shift = self.shift()
        if self.dynamic and shift is None:
            self.fail(f"{name!r} needs its sample, such as [k] or [k-1]")
        if not self.dynamic and shift is not None:
            self.fail("the output needs a [k] too, or else no name may have one")
        return Signal(name, self.lead - (shift or 0))


def _power(base: Node, exponent: Node) -> Node:
    if isinstance(exponent, Number) and exponent.value in _POWERS:
        return call(_POWERS[exponent.value], base)
    if isinstance(exponent, Number) and exponent.value.is_integer():
        exponent = Number(exponent.value, fixed=True)
    return call("pow", base, exponent)
