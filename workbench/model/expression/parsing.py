"""Reads an expression as people type it. Nothing in the text is ever run as code."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench import limits
from workbench.model.expression.nodes import (
    DELAY,
    Call,
    Node,
    Number,
    Signal,
    call,
    negated,
    total,
)
from workbench.model.expression.tokens import Statement, statements
from workbench.model.primitives import OPERATIONS

ARITIES = {name: each.arity for name, each in OPERATIONS.items()} | {DELAY: 2}
MARKS = {"const": True, "param": False}
"""The words that make a number fixed or fitted, as in `const(10)`."""

_POWERS = {2.0: "square", 3.0: "cube"}


@dataclass
class Parser:
    """Recursive descent with Python's precedences; `^` is a power too.

    `numbers` are those that have names, `arities` counts each function's arguments, or has 0 for
    one whose first call is to settle that. Plain numbers are `fixed` or not. In a difference
    equation for sample k + `lead`, every signal needs its sample. Elsewhere `lead` is None, and a
    signal may have one if `lags` are allowed.
    """

    words: Statement
    numbers: Mapping[str, Number] = field(default_factory=dict)
    arities: dict[str, int] = field(default_factory=lambda: ARITIES)
    fixed: bool = False
    lead: int | None = None
    lags: bool = False
    _depth: int = 0
    _delays: int = 0

    def whole(self) -> Node:
        """The expression that ends the statement."""
        node = self.sum()
        if self.words.next.kind != "end":
            self.words.fail("expected an operator such as + or *")
        return node

    def shift(self) -> int | None:
        """The n of a [k+n], if one follows."""
        words = self.words
        if not words.take("["):
            return None
        words.expect("k")
        samples = 0
        if sign := words.take("+", "-"):
            if not re.fullmatch("[0-9]{1,9}", words.next.text):
                words.fail("a lag is a whole number of samples; delay(u, 2.5) need not be")
            samples = int(sign + words.pop())
        words.expect("]")
        return samples

    def sum(self) -> Node:
        """An expression, as far as it goes."""
        terms = [self._product()]
        while sign := self.words.take("+", "-"):
            terms.append(self._product() if sign == "+" else negated(self._product()))
        return total(terms)

    def _product(self) -> Node:
        node, weight = self._factor(), None
        if isinstance(node, Number) and not node.name and self.words.take("*"):
            node, weight = self._factor(), node  # a weight multiplies the whole gene
        while symbol := self.words.take("*", "/"):
            node = call("mul" if symbol == "*" else "div", node, self._factor())
        return node if weight is None else call("mul", weight, node)

    def _factor(self) -> Node:
        self._depth += 1
        if self._depth > limits.EQUATION_DEPTH:
            self.words.fail(f"it nests more than {limits.EQUATION_DEPTH} deep")
        if sign := self.words.take("+", "-"):
            node = self._factor() if sign == "+" else negated(self._factor())
        else:
            node = self._atom()
            if self.words.take("**", "^"):
                marked = self.words.next.text in MARKS
                node = _power(node, self._factor(), marked)
        self._depth -= 1
        return node

    def _atom(self) -> Node:
        words = self.words
        if words.take("("):
            node = self.sum()
            words.expect(")")
            return node
        if words.next.kind == "number":
            if not math.isfinite(float(words.next.text)):
                words.fail("the number is too large")
            return Number(float(words.pop()), self.fixed)
        name = words.name("a number, a name or a bracket")
        if words.next.text == "(":
            return self._function(name)
        if name in self.numbers and words.next.text == "[":
            words.fail(f"{name!r} is a number, so it has no sample")
        return self.numbers.get(name) or self._signal(name)

    def _function(self, name: str) -> Node:
        words = self.words
        if name not in self.arities and name not in MARKS:
            words.fail(
                f"{name!r} is not one of the functions {', '.join(self.arities)}; "
                "a lag takes square brackets, as in u[k-1], and an unknown part an `unknown` line"
            )
        words.expect("(")
        self._delays += name == DELAY
        args = [self.sum()]
        while words.take(","):
            args.append(self.sum())
        self._delays -= name == DELAY
        if self.arities.get(name) == 0:
            self.arities[name] = len(args)
        if len(args) != self.arities.get(name, 1):
            words.fail(f"{name} takes {self.arities.get(name, 1)} argument(s), not {len(args)}")
        if name in MARKS and (not isinstance(args[0], Number) or args[0].name):
            words.fail(f"{name} takes a plain number, as in {name}(10)")
        words.expect(")")
        if name in MARKS and isinstance(args[0], Number):
            return Number(args[0].value, MARKS[name])
        return Call(name, tuple(args))

    def _signal(self, name: str) -> Signal:
        shift = self.shift()
        if self.lead is not None and shift is None and not self._delays:
            self.words.fail(f"{name!r} needs its sample, such as [k] or [k-1], or a `param` line")
        if self.lead is None and shift is not None and not self.lags:
            self.words.fail("the output needs a [k] too, or else no name may have one")
        return Signal(name, (self.lead or 0) - (shift or 0))


def _power(base: Node, exponent: Node, marked: bool) -> Node:
    """A plain whole exponent is part of the structure, and is not fitted."""
    if isinstance(exponent, Number) and not (exponent.name or marked):
        if exponent.value in _POWERS:
            return call(_POWERS[exponent.value], base)
        exponent = Number(exponent.value, exponent.fixed or exponent.value.is_integer())
    return call("pow", base, exponent)


def expression(text: str) -> Node:
    """The tree of a bare expression, such as a primitive's definition."""
    return Parser(statements(text)[0]).whole()
