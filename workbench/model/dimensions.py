"""Checks that a system's units agree, and works out those of its numbers.

A unit is a product of powers, so each sum and each equation gives a linear equation in them.
Whatever has no stated unit is an unknown of those equations. That includes every plain number,
which may well convert from one unit to another.
"""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import count
from typing import Self, TypeAlias

from workbench.data import units
from workbench.model.checking import Flaw
from workbench.model.expression import printing
from workbench.model.expression.nodes import DELAY, ONE, Call, Node, Number, Signal
from workbench.model.functions import expanded
from workbench.model.primitives import FILTERS
from workbench.model.system import Kind, System

Unit: TypeAlias = dict[Hashable, float]
"""The power of each factor. A simple unit is text, and an unknown one a tuple."""

_POWERS = {"neg": 1.0, "abs": 1.0, "sqrt": 0.5, "square": 2.0, "cube": 3.0}
_ALIKE = {"add": "added to", "sub": "taken from", "min": "compared with", "max": "compared with"}
_SAMPLES: Unit = {("time",): 1.0}  # untimed data may count in any unit


def check_units(system: System, columns: Mapping[str, str]) -> None:
    """Raise a `Flaw` unless the units that `system` states agree with those of the `columns`."""
    if system.units or columns:
        _Analysis(system, columns, found=False)


def number_units(system: System, columns: Mapping[str, str]) -> dict[str, str]:
    """Each number's unit as far as it follows, by its name in `numbered`."""
    found = dict(system.units)
    if found or columns:
        with suppress(Flaw):
            numbered = system.numbered()
            analysis = _Analysis(numbered, columns, found=True).settled()
            shown = {n.name: analysis.written(analysis.of_name(n.name)) for n in numbered.numbers}
            found = {name: unit for name, unit in shown.items() if unit} | found
    return found


def part_units(system: System, columns: Mapping[str, str]) -> dict[str, list[str]]:
    """The unit of each found part and then those of its arguments, or "" where none follows."""
    if system.units or columns:
        with suppress(Flaw):
            analysis = _Analysis(system, columns, found=False).settled()
            return {
                name: [analysis.written({(name, p): 1.0}) for p in range(-1, len(each.arguments))]
                for name, each in system.parts.items()
            }
    return {}


def _times(first: Unit, second: Unit, power: float = 1.0) -> Unit:
    powers = {key: first.get(key, 0.0) + power * second.get(key, 0.0) for key in first | second}
    return {key: each for key, each in powers.items() if abs(each) > 1e-9}


def _factors(unit: str) -> Unit:
    return dict(units.factors(unit).items())


def _simple(unit: Unit) -> dict[str, float]:
    return {key: power for key, power in unit.items() if isinstance(key, str)}


class _Analysis:
    """Solves for the unknown units as it meets them. Found parts are opened only if `found`."""

    def __init__(self, system: System, columns: Mapping[str, str], found: bool) -> None:
        self._stated, self._solved = {**system.units, **columns}, dict[Hashable, Unit]()
        self._time: Unit = {"second": 1.0} if system.period else _SAMPLES
        self._fresh = count()
        self._likely: list[tuple[Unit, Unit]] = []  # what holds unless something says otherwise
        self._factors: list[tuple[Unit, Unit]] = [(self._time, {"?sample": 1.0})]
        for name in sorted(system.units.keys() & columns.keys() - system.values.keys()):
            self._line, own = name, _factors(system.units[name])
            self._agree(own, self.of_name(name), f"{name!r} is stated in {{}}, but logged in {{}}")
        self._stated |= {name: system.units[name] for name in system.units.keys() & system.values}
        functions = [each for each in system.functions if found or not each.found]
        for each in system.equations:
            self._line, own = each.name, self.of_name(each.name)
            self._dialect = printing.plain(each.kind == Kind.DIFFERENCE, 4)
            for limit in filter(None, (each.low, each.high)):
                self._agree(
                    own, self._of(limit), f"{each.name!r} is in {{}}, and its limit in {{}}"
                )
            left = repr(each.name)
            if each.kind == Kind.DIFFERENTIAL:
                own, left = _times(own, self._time, -1), f"the rate of {left}"
            for term in each.terms:
                unit = self._of(expanded(term, functions))
                self._agree(
                    own, unit, f"{left} is in {{}}, but its term {self._text(term)} in {{}}"
                )

    def settled(self) -> Self:
        """The same, where fixed plain numbers are taken to be pure if they can be."""
        for first, second in (*self._likely, *self._factors):
            self._equate(first, second)
        return self

    def written(self, unit: Unit) -> str:
        """A unit in the user's terms, or "" if it is still open."""
        unit = self._reduced(unit)
        return units.written(_simple(unit)) if unit == _simple(unit) else ""

    def _text(self, node: Node) -> str:
        return self._dialect.write(node).removeprefix("-")

    def of_name(self, name: str) -> Unit:
        """The unit of a signal or of a named number."""
        stated = self._stated.get(name)
        return _factors(stated) if stated else {("name", name): 1.0}

    def _unknown(self) -> Unit:
        return {(next(self._fresh),): 1.0}

    def _reduced(self, unit: Unit) -> Unit:
        result: Unit = {}
        for key, power in unit.items():
            result = _times(result, self._solved.get(key, {key: 1.0}), power)
        return result

    def _equate(self, first: Unit, second: Unit) -> dict[str, float]:
        """Make two units equal if an unknown allows it, or else give what they differ by."""
        gap = self._reduced(_times(first, second, -1))
        if (key := next((each for each in gap if isinstance(each, tuple)), None)) is None:
            return _simple(gap)
        power = gap.pop(key)
        self._solved[key] = _times({}, gap, -1 / power)
        self._solved = {each: self._reduced(unit) for each, unit in self._solved.items()}
        return {}

    def _agree(self, first: Unit, second: Unit, problem: str) -> None:
        """`problem` has a `{}` for each unit. Those that cannot be read are taken to agree."""
        gap = self._equate(first, second)
        if not gap or any(key.startswith("?") for key in gap):
            return
        if (ratio := units.ratio(gap)) is not None and math.isclose(ratio, 1):
            return
        before, between, after = problem.rsplit("{}", 2)
        shown = [units.written(_simple(self._reduced(each))) for each in (first, second)]
        factor = f" They differ by a factor of {max(ratio, 1 / ratio):.6g}." if ratio else ""
        raise Flaw(
            self._line,
            f"The units do not agree: {before}{shown[0]}{between}{shown[1]}{after}.{factor} "
            "To convert, multiply by a number.",
        )

    def _of(self, node: Node) -> Unit:
        if isinstance(node, Signal):
            return self.of_name(node.name)
        if isinstance(node, Number):
            return self.of_name(node.name) if node.name else self._unknown()
        name, args = node
        found = list(map(self._of, args))
        for arg, unit in zip(args, found, strict=True):
            if isinstance(arg, Number) and not arg.name and (name in ("mul", "div") or arg == ONE):
                self._factors += [(unit, {})] * arg.fixed
        if name in ("mul", "div"):
            return _times(found[0], found[1], 1 if name == "mul" else -1)
        if name in _POWERS or name in FILTERS:
            return _times({}, found[0], _POWERS.get(name, 1.0))
        if name in _ALIKE:
            one, other = map(self._text, args)
            self._agree(found[1], found[0], f"{other}, in {{}}, is {_ALIKE[name]} {one}, in {{}}")
            return found[0]
        if name == DELAY:
            self._agree(self._time, found[1], "a dead time is in {}, not in {}")
            return found[0]
        return self._of_function(node, found)

    def _of_function(self, node: Call, found: list[Unit]) -> Unit:
        name, args = node
        if name == "pow" and isinstance(args[1], Number):
            self._equate(found[1], {})
            exponent, round_ = args[1].value, float(Fraction(args[1].value).limit_denominator(6))
            typed = args[1].fixed and abs(exponent - round_) < 0.005  # as 0.33 is for a third
            power = _times({}, found[0], round_ if typed else exponent)
            if args[1].fixed:
                return power
            result = self._unknown()  # it changes as the fit goes on
            self._likely += [(found[0], {}), (result, power)]
            return result
        if name == "log":  # correlations take the logarithm of a value in a stated unit
            self._likely.append((found[0], {}))
            return {}
        if name in ("exp", "tanh", "sin", "cos", "ramp", "pow"):
            what = "an exponent" if name == "pow" else f"the argument of {name}"
            problem = f"{what} is in {{}}, a pure number, but {self._text(args[-1])} is in {{}}"
            if self._reduced(found[-1]) != {"percent": 1.0}:
                self._agree({}, found[-1], problem)
            return {} if name != "pow" else self._unknown()
        for place, (arg, unit) in enumerate(zip(args, found, strict=True)):
            problem = f"{name} takes {{}} elsewhere, but {self._text(arg)} is in {{}}"
            self._agree({(name, place): 1.0}, unit, problem)
        return {(name, -1): 1.0}
