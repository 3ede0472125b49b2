"""Reads a system from its text, a statement at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from workbench import limits
from workbench.model.checking import Flaw
from workbench.model.expression.nodes import Node, Number, map_numbers, summands
from workbench.model.expression.parsing import ARITIES, MARKS, Parser
from workbench.model.expression.simplifying import simplify
from workbench.model.expression.tokens import Statement, statements
from workbench.model.lowering import lower
from workbench.model.system import Disturbance, Equation, Function, Kind, Named, System


def read(text: str, period: float | None = None) -> System:
    """The system that `text` states, at `period` if that is given. Errors name their line."""
    reader = _Reader(statements(text))
    system = reader.system if period is None else replace(reader.system, period=period)
    try:
        lower(system)
    except Flaw as flaw:
        several = "\n" in text.strip() and flaw.name in reader.places
        raise ValueError(f"Line {reader.places.get(flaw.name)}: " * several + str(flaw)) from None
    return system


class _Reader:
    """Takes the numbers first, then the functions' headings, the equations, and all about those."""

    def __init__(self, found: list[Statement]) -> None:
        self.places: dict[str, int] = {}
        self._numbers: dict[str, Number] = {"inf": Number(math.inf, True)}
        self._named: list[Named] = []
        self._equations: list[Equation] = []
        self._settings: dict[str, Any] = {"ranges": {}}
        self._arities = dict(ARITIES)
        # Who names the numbers to fit means the others as they stand.
        self._fixed = any(words.keyword == "param" for words in found)
        self._several = sum(not words.keyword for words in found) > 1

        declarations: dict[str, Callable[[Statement], None]] = {
            **dict.fromkeys(("hidden", "output"), self._state),
            **dict.fromkeys(("period", "warmup", "substeps"), self._setting),
            "noise": self._noise,
            "disturbance": self._disturbance,
            "range": self._range,
        }
        keywords = ("", "def", *MARKS, *declarations)
        for words in found:
            if words.keyword == "unknown":
                words.fail("no search fills in an unknown part yet; write it out, with `param`s")
            if words.keyword not in keywords:
                words.fail(
                    f"expected '=', or a line that starts with one of {', '.join(keywords[1:])}; "
                    "a name with a space goes in backticks"
                )
            for _ in _items(words) if words.keyword in MARKS else ():
                self._number(words)
        self._own = {each.number.name: each.number for each in self._named}
        headings = [(words, *self._heading(words)) for words in found if words.keyword == "def"]
        functions = tuple(self._function(*heading) for heading in headings)
        self._equations = [self._equation(words) for words in found if not words.keyword]
        for words in found:
            for _ in _items(words) if words.keyword in declarations else ():
                declarations[words.keyword](words)
        named = tuple(sorted(self._named, key=lambda each: each.number.fixed))
        self.system = System(
            tuple(self._equations), named=named, functions=functions, **self._settings
        )

    def _defines(self, words: Statement, wanted: str) -> str:
        name = words.name(wanted)
        self.places[name] = words.line
        return name

    def _constant(self, words: Statement) -> Number:
        """A named number, or the value of some arithmetic on numbers."""
        node = Parser(words, self._numbers, fixed=True).sum()
        if isinstance(node, Number):
            return node
        value: Node = simplify(map_numbers(node, lambda each: Number(each.value, True)))
        if not isinstance(value, Number):
            words.fail("before this there should be a number, or the name of one")
        return Number(value.value, True)

    def _value(self, words: Statement) -> float:
        if not math.isfinite(value := self._constant(words).value):
            words.fail("the number before this must be finite")
        return value

    def _interval(self, words: Statement) -> tuple[Number, Number]:
        if not words.take("(", "["):
            words.fail("expected limits such as (0, 10)")
        low = self._constant(words)
        words.expect(",")
        high = self._constant(words)
        if not words.take(")", "]"):
            words.fail("expected ')'")
        return low, high

    def _number(self, words: Statement) -> None:
        name, fixed = self._defines(words, "the number's name"), MARKS[words.keyword]
        value = self._value(words) if words.take("=") else None
        if fixed and value is None:
            words.fail("expected '=' and the constant's value")
        low, high = (
            (n.value for n in self._interval(words)) if words.take("in") else (-math.inf, math.inf)
        )
        if value is None:
            value = (low + high) / 2 if math.isfinite(low + high) else min(max(1.0, low), high)
        self._numbers[name] = Number(value, fixed, name)
        self._named.append(Named(self._numbers[name], low, high))

    def _heading(self, words: Statement) -> tuple[str, tuple[str, ...]]:
        name = self._defines(words, "the function's name")
        words.expect("(")
        arguments = [words.name("an argument's name")]
        while words.take(","):
            arguments.append(words.name("an argument's name"))
        words.expect(")", "=")
        self._arities[name] = len(arguments)
        return name, tuple(arguments)

    def _function(self, words: Statement, name: str, arguments: tuple[str, ...]) -> Function:
        numbers = {each: number for each, number in self._own.items() if each not in arguments}
        return Function(name, arguments, Parser(words, numbers, self._arities, self._fixed).whole())

    def _equation(self, words: Statement) -> Equation:
        parser = Parser(words, self._own, self._arities, self._fixed, lags=self._several)
        wanted = "the output's name, as in 'y[k] = ...' or 'd(y)/dt = ...'"
        if words.spells("d", "("):
            words.expect("d", "(")
            name, kind, parser.lags = self._defines(words, wanted), Kind.DIFFERENTIAL, True
            words.expect(")", "/", "dt")
        else:
            name, parser.lead = self._defines(words, wanted), parser.shift()
            kind = Kind.ALGEBRAIC if parser.lead is None else Kind.DIFFERENCE
        words.expect("=")
        return Equation(name, tuple(summands(parser.whole())), kind)

    def _amend(self, words: Statement, changes: Callable[[], dict[str, Any]]) -> None:
        """Change the equation of the signal that is named next, by what follows its name."""
        name = words.name("a signal's name")
        places = [place for place, each in enumerate(self._equations) if each.name == name]
        if not places:
            words.fail(f"no equation defines {name!r}")
        self._equations[places[0]] = self._equations[places[0]]._replace(**changes())

    def _state(self, words: Statement) -> None:
        def changes() -> dict[str, Any]:
            found: dict[str, Any] = {"hidden": words.keyword == "hidden"}
            if words.take("="):
                found["start"] = self._value(words)
            if words.take("in"):
                ends = zip(("low", "high"), self._interval(words), strict=True)
                found |= {end: number for end, number in ends if math.isfinite(number.value)}
            return found

        self._amend(words, changes)

    def _noise(self, words: Statement) -> None:
        self._amend(words, lambda: {"noise": self._size(words)})

    def _disturbance(self, words: Statement) -> None:
        def weights(word: str) -> tuple[float, ...]:
            found: list[float] = []
            while words.take("," if found else word):
                words.expect(*"(" * (not found))
                found.append(self._value(words))
            words.expect(*")" * bool(found))
            return tuple(found)

        def read() -> Disturbance:
            found = Disturbance(self._size(words), weights("ar"), weights("ma"))
            return found._replace(mean=self._value(words)) if words.take("mean") else found

        self._amend(words, lambda: {"disturbance": read()})

    def _size(self, words: Statement) -> float:
        words.expect("=")
        return self._value(words)

    def _range(self, words: Statement) -> None:
        name = words.name("a signal's name")
        words.expect("in")
        low, high = (number.value for number in self._interval(words))
        if not -math.inf < low <= high < math.inf:
            words.fail(f"the range of {name!r} must run from a lower number to a higher one")
        self._settings["ranges"][name] = low, high

    def _setting(self, words: Statement) -> None:
        value, name = self._value(words), words.keyword
        low, high = (0, limits.ROWS) if name == "warmup" else (1, limits.SUBSTEPS)
        if name != "period" and not (value.is_integer() and low <= value <= high):
            words.fail(f"{name} is a whole number from {low} to {high:,}")
        self._settings["stated_" * (name == "warmup") + name] = (
            value if name == "period" else int(value)
        )


def _items(words: Statement) -> Iterator[None]:
    """Stop at each item of a list between commas, for the caller to take."""
    yield
    while words.take(","):
        yield
    if words.next.kind != "end":
        words.fail("expected a comma or the end of the line")
