"""Reads a system from its text, a statement at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from workbench import limits
from workbench.model.checking import Flaw
from workbench.model.expression.nodes import (
    ZERO,
    Call,
    Node,
    Number,
    Signal,
    map_numbers,
    postfix,
    summands,
)
from workbench.model.expression.parsing import ARITIES, MARKS, Parser
from workbench.model.expression.simplifying import simplify
from workbench.model.expression.tokens import Statement, statements
from workbench.model.lowering import lower
from workbench.model.system import Disturbance, Equation, Function, Kind, Named, System

SHAPES = ("increasing", "decreasing", "positive", "zero at zero")
_SHAPE_WORDS = {shape.split()[0]: shape for shape in SHAPES}


class Shape(NamedTuple):
    """One of `SHAPES`, which an unknown part has in the argument at `place`, or else in all."""

    kind: str
    place: int | None = None


def read(text: str, period: float | None = None) -> System:
    """The system that `text` states, at `period` if that is given. Errors name their line."""
    reader = Reader(text)
    system = reader.system if period is None else replace(reader.system, period=period)
    with reader.naming_lines("\n" in text.strip()):
        for name in reader.unknowns:
            raise Flaw(
                name, f"{name!r} is unknown. To fill it in, use Search(data, template=text)."
            )
        lower(system)
    return system


class Reader:
    """Takes the numbers first, then the functions' headings, the equations, and all about those.

    The `system` is not checked yet. Each of the `unknowns`, with its shapes, is a part of it that
    is zero. The text may call any of the `known` functions.
    """

    def __init__(self, text: str, known: Iterable[Function] = ()) -> None:
        found = statements(text)
        self.unknowns: dict[str, list[Shape]] = {}
        self._places: dict[str, int] = {}
        self._arguments: dict[str, tuple[str, ...]] = {}
        self._functions: list[Function] = []
        self._numbers: dict[str, Number] = {"inf": Number(math.inf, True)}
        self._named: list[Named] = []
        self._equations: list[Equation] = []
        self._settings: dict[str, Any] = {"ranges": {}, "units": {}}
        self._arities = ARITIES | {each.name: len(each.arguments) for each in known}
        # Who names the numbers to fit, or what is unknown, means the rest as it stands.
        self._fixed = any(words.keyword in ("param", "unknown") for words in found)
        self._several = sum(not words.keyword for words in found) > 1

        declarations: dict[str, Callable[[Statement], None]] = {
            **dict.fromkeys(("hidden", "output"), self._state),
            **dict.fromkeys(("period", "warmup", "substeps"), self._setting),
            "noise": self._noise,
            "disturbance": self._disturbance,
            "range": self._range,
            "input": lambda words: self._unit(words, words.name("an input's name")),
            "found": self._found,
        }
        keywords = ("", "def", "unknown", *MARKS, *declarations)
        for words in found:
            if words.keyword not in keywords:
                words.fail(
                    f"expected '=', or a line that starts with one of {', '.join(keywords[1:])}; "
                    "a name with a space goes in backticks"
                )
            for _ in _items(words) if words.keyword in MARKS else ():
                self._number(words)
            for _ in _items(words) if words.keyword == "unknown" else ():
                self._unknown(words)
        self._own = {each.number.name: each.number for each in self._named}
        headings = [(words, *self._heading(words)) for words in found if words.keyword == "def"]
        self._functions += [self._function(*heading) for heading in headings]
        self._equations = [self._equation(words) for words in found if not words.keyword]
        for words in found:
            for _ in _items(words) if words.keyword in declarations else ():
                declarations[words.keyword](words)
        named = tuple(sorted(self._named, key=lambda each: each.number.fixed))
        functions = (*self._functions, *map(self._blank, self.unknowns))
        self.system = System(
            tuple(self._equations), named=named, functions=functions, **self._settings
        )

    @contextmanager
    def naming_lines(self, numbered: bool = True) -> Iterator[None]:
        """Turn a `Flaw` into a ValueError, which says on which line its name is defined."""
        try:
            yield
        except Flaw as flaw:
            line = self._places.get(flaw.name) if numbered else None
            raise ValueError(f"Line {line}: " * bool(line) + str(flaw)) from None

    def _defines(self, words: Statement, wanted: str) -> str:
        name = words.name(wanted)
        self._places[name] = words.line
        return name

    def _unknown(self, words: Statement) -> None:
        """A name with any arguments and shapes, or further shapes of the last one."""
        if not (self.unknowns and words.next.text in _SHAPE_WORDS):
            name = self._defines(words, "the unknown part's name")
            if name in self._arities:
                words.fail(f"there is a function {name!r} already; use another name")
            self._arguments[name] = _arguments(words) if words.spells("(") else ()
            self.unknowns[name], self._arities[name] = [], len(self._arguments[name])
        name = [*self.unknowns][-1]
        while words.next.kind != "end" and not words.spells(","):
            if words.take("is", "and", ":"):
                continue
            if (kind := _SHAPE_WORDS.get(words.next.text)) is None:
                words.fail(f"expected a comma, or one of the shapes {', '.join(SHAPES)}")
            words.expect(*kind.split())
            argument = words.name("an argument's name") if words.take("in") else None
            if argument is not None and argument not in self._arguments[name]:
                words.fail(f"name the arguments first, as in 'unknown {name}({argument}, x)'")
            place = None if argument is None else self._arguments[name].index(argument)
            self.unknowns[name].append(Shape(kind, place))

    def _blank(self, name: str) -> Function:
        """An unknown's arguments are named as the text names them, or as what it always takes."""
        trees = [term for each in self._equations for term in each.terms]
        nodes = postfix([*trees, *(each.body for each in self._functions)])
        uses = {node.args for node in nodes if type(node) is Call and node.name == name}
        taken = dict.fromkeys(a.name for args in uses for a in args if type(a) is Signal)
        count = self._arities[name] or 1
        usual = ("x",) if count == 1 else tuple(f"x{place + 1}" for place in range(count))
        plain = len(uses) == 1 and len(taken) == count
        return Function(
            name, self._arguments[name] or (tuple(taken) if plain else usual), ZERO, True
        )

    def _found(self, words: Statement) -> None:
        if (name := words.name("a function's name")) not in (f.name for f in self._functions):
            words.fail(f"no `def` line defines {name!r}")
        self._functions = [f._replace(found=f.found or f.name == name) for f in self._functions]

    def _unit(self, words: Statement, name: str) -> None:
        if unit := words.bracketed():
            self._settings["units"][name] = unit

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
        self._unit(words, name)
        value = self._value(words) if words.take("=") else None
        self._unit(words, name)
        if fixed and value is None:
            words.fail("expected '=' and the constant's value")
        low, high = (
            (n.value for n in self._interval(words)) if words.take("in") else (-math.inf, math.inf)
        )
        self._unit(words, name)
        if value is None:
            value = (low + high) / 2 if math.isfinite(low + high) else min(max(1.0, low), high)
        self._numbers[name] = Number(value, fixed, name)
        self._named.append(Named(self._numbers[name], low, high))

    def _heading(self, words: Statement) -> tuple[str, tuple[str, ...]]:
        name = self._defines(words, "the function's name")
        arguments = _arguments(words)
        words.expect("=")
        self._arities[name] = len(arguments)
        return name, arguments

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

    def _amend(self, words: Statement, changes: Callable[[str], dict[str, Any]]) -> None:
        """Change the equation of the signal that is named next, by what follows its name."""
        name = words.name("a signal's name")
        places = [place for place, each in enumerate(self._equations) if each.name == name]
        if not places:
            words.fail(f"no equation defines {name!r}")
        self._equations[places[0]] = self._equations[places[0]]._replace(**changes(name))

    def _state(self, words: Statement) -> None:
        def changes(name: str) -> dict[str, Any]:
            found: dict[str, Any] = {"hidden": words.keyword == "hidden"}
            self._unit(words, name)
            if words.take("="):
                found["start"] = self._value(words)
            self._unit(words, name)
            if words.take("in"):
                ends = zip(("low", "high"), self._interval(words), strict=True)
                found |= {end: number for end, number in ends if math.isfinite(number.value)}
            self._unit(words, name)
            return found

        self._amend(words, changes)

    def _noise(self, words: Statement) -> None:
        self._amend(words, lambda _: {"noise": self._size(words)})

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

        self._amend(words, lambda _: {"disturbance": read()})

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


def _arguments(words: Statement) -> tuple[str, ...]:
    words.expect("(")
    arguments = [words.name("an argument's name")]
    while words.take(","):
        arguments.append(words.name("an argument's name"))
    words.expect(")")
    return tuple(arguments)


def _items(words: Statement) -> Iterator[None]:
    """Stop at each item of a list between commas, for the caller to take."""
    yield
    while words.take(","):
        yield
    if words.next.kind != "end":
        words.fail("expected a comma or the end of the line")
