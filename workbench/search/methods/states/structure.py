"""State equations as plain data: each rate and each output is a sum of weighted products.

Numbers are known by name, so a part that stands in two equations is one part, fitted once.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from workbench.search.methods.states.shapes import LINE


class Source(NamedTuple):
    """An input as the plant feels it: after any `play`, and then after any `delay` in samples."""

    column: int
    delay: str = ""
    play: str = ""


Variable: TypeAlias = int | Source
"""A state's number, or an input."""


class Factor(NamedTuple):
    """A shape of z = sign*(variable + ratio*other - centre). A number that is "" is zero."""

    variable: Variable
    shape: str = LINE
    centre: str = ""
    width: str = ""
    sign: int = 1
    other: Variable | None = None
    ratio: str = ""

    @property
    def variables(self) -> tuple[Variable, ...]:
        """What it reads."""
        return (self.variable,) if self.other is None else (self.variable, self.other)


class Term(NamedTuple):
    """sign*weight*factors, in the rate of the state `line`, or in output j if `line` is ~j."""

    line: int
    weight: str
    factors: tuple[Factor, ...] = ()
    sign: int = 1

    @property
    def linear_in(self) -> Variable | None:
        """The variable that this term is a multiple of, if it is no more than that."""
        plain = len(self.factors) == 1 and self.factors[0] == Factor(self.factors[0].variable)
        return self.factors[0].variable if plain else None

    def reads(self, variable: Variable) -> bool:
        """Whether a factor reads `variable`."""
        return any(variable in factor.variables for factor in self.factors)


class Limit(NamedTuple):
    """The `level` that a state does not pass: its highest if `side` is 1, its lowest if -1."""

    state: int
    side: int
    level: str


class Structure(NamedTuple):
    """Equations with the `values` of their numbers, of which those `pinned` are not fitted.

    `starts` has each state's value as the first segment begins.
    """

    terms: tuple[Term, ...]
    limits: tuple[Limit, ...]
    starts: dict[int, float]
    values: dict[str, float]
    pinned: frozenset[str]

    def of(self, line: int) -> list[Term]:
        """The terms of one equation."""
        return [term for term in self.terms if term.line == line]

    def factors(self) -> list[Factor]:
        """The distinct factors."""
        return list(dict.fromkeys(factor for term in self.terms for factor in term.factors))

    def sources(self) -> list[Source]:
        """The distinct ways in which inputs are read."""
        read = (each for factor in self.factors() for each in factor.variables)
        return list(dict.fromkeys(each for each in read if isinstance(each, Source)))

    def variables(self) -> list[Variable]:
        """The states, and then the `sources`."""
        return [*self.starts, *self.sources()]

    def names(self) -> list[str]:
        """The numbers that are in use."""
        names = [term.weight for term in self.terms] + [limit.level for limit in self.limits]
        names += [n for each in self.factors() for n in (each.centre, each.width, each.ratio)]
        names += [n for each in self.sources() for n in (each.delay, each.play)]
        return [name for name in dict.fromkeys(names) if name]

    def value(self, name: str) -> float:
        """A number, or zero for none."""
        return self.values[name] if name else 0.0

    def weight(self, term: Term) -> float:
        """The signed weight of a term."""
        return term.sign * self.values[term.weight]

    def slope(self, line: int, variable: Variable) -> float:
        """The weight of the linear term of `variable` in an equation."""
        own = (Factor(variable),)
        return sum((self.weight(t) for t in self.terms if t.line == line and t.factors == own), 0.0)

    def bias(self, line: int) -> float:
        """The constant of an equation."""
        return sum(self.weight(term) for term in self.of(line) if not term.factors)

    def to_text(self) -> str:
        """The structure as JSON."""
        return json.dumps([*self[:2], [*self.starts.items()], self.values, sorted(self.pinned)])

    @classmethod
    def from_text(cls, text: str) -> "Structure":
        """The structure that `to_text` wrote."""

        def variable(stored: Any) -> Any:
            return Source(*stored) if isinstance(stored, list) else stored

        terms, limits, starts, values, pinned = json.loads(text)
        return cls(
            tuple(
                Term(line, weight, tuple(Factor(*map(variable, each)) for each in factors), sign)
                for line, weight, factors, sign in terms
            ),
            tuple(Limit(*each) for each in limits),
            dict(starts),
            values,
            frozenset(pinned),
        )


EMPTY = Structure((), (), {}, {}, frozenset())


class Sketch:
    """A copy of a structure, to change."""

    def __init__(self, structure: Structure = EMPTY) -> None:
        self.terms, self.limits = list(structure.terms), list(structure.limits)
        self.starts, self.values = dict(structure.starts), dict(structure.values)
        self.pinned = set(structure.pinned)
        self._count = max(map(int, self.values), default=0)

    def number(self, value: float, pinned: bool = False) -> str:
        """The name of a new number."""
        self._count += 1
        self.values[name := str(self._count)] = float(value)
        self.pinned.update([name] * pinned)
        return name

    def state(self, start: float = 0.0) -> int:
        """A new state, whose rate is so far a constant zero."""
        self.starts[state := max(self.starts, default=-1) + 1] = float(start)
        self.add(state, 0.0)
        return state

    def add(self, line: int, weight: float, *factors: Factor) -> None:
        """Add a term, or add to the weight of its like."""
        for term in self.terms:
            if term.line == line and term.factors == factors:
                self.values[term.weight] += term.sign * weight
                return
        self.terms.append(Term(line, self.number(weight), factors))

    def remove(self, term: Term) -> float:
        """Take a term out, and give its weight."""
        self.terms.remove(term)
        return term.sign * self.values[term.weight]

    def rewire(self, old: Variable, new: Variable, terms: Iterable[Term] | None = None) -> None:
        """Let some terms, or all, read `new` in place of `old`."""

        def change(factor: Factor) -> Factor:
            own, other = (new if each == old else each for each in (factor.variable, factor.other))
            return factor._replace(variable=own, other=other)  # type: ignore[arg-type]

        self.refactor(change, terms)

    def refactor(
        self, change: Callable[[Factor], Factor], terms: Iterable[Term] | None = None
    ) -> None:
        """Change each factor of some terms, or of all."""
        for term in list(self.terms if terms is None else terms):
            if (factors := tuple(map(change, term.factors))) != term.factors:
                self.add(term.line, self.remove(term), *factors)

    def done(self) -> Structure:
        """The structure, without the states that reach no output and the numbers out of use."""
        live = set(_reaching(self.terms))
        terms = tuple(term for term in self.terms if term.line < 0 or term.line in live)
        limits = tuple(limit for limit in self.limits if limit.state in live)
        starts = {state: start for state, start in self.starts.items() if state in live}
        names = Structure(terms, limits, {}, {}, frozenset()).names()
        values = {name: self.values[name] for name in names}
        return Structure(terms, limits, starts, values, frozenset(self.pinned.intersection(names)))


def _reaching(terms: list[Term]) -> Iterator[int]:
    lines = list(dict.fromkeys(term.line for term in terms if term.line < 0))
    for line in lines:  # which grows
        for term in terms:
            for factor in term.factors if term.line == line else ():
                new = [v for v in factor.variables if isinstance(v, int) and v not in lines]
                lines += new
                yield from new
