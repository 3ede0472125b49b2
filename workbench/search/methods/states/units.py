"""Takes equations from standard scores to the user's units, and gives each hidden state a unit.

A hidden state has a free scale and a free zero. Each is chosen so that one number goes.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from workbench.search.methods.states.shapes import BOUNDS, CLIP, HINGE, LINE, ROOT, SHAPES
from workbench.search.methods.states.structure import Factor, Sketch, Source, Structure, Variable

_FAR = 6.0  # deviations from zero, past which a product is written about a round value
_ROUND_OFF = 1e-10
_UNTIED = 1  # the rank from which a scale only makes a weight ±1, and so may have either sign


class Change(NamedTuple):
    """A new variable that is `scale` times the old one, plus `offset`."""

    scale: float = 1.0
    offset: float = 0.0

    def of(self, value: float) -> float:
        """The new value for an old one."""
        return self.scale * value + self.offset

    def then(self, other: "Change") -> "Change":
        """This change followed by another."""
        return Change(self.scale * other.scale, other.of(self.offset))


Changes: TypeAlias = Mapping[Variable, Change]
"""By state, by `Source` with no delay or play, and for output j by ~j."""

_SAME = Change()


def plain(variable: Variable) -> Variable:
    """A state, or an input as it is logged."""
    return Source(variable.column) if isinstance(variable, Source) else variable


def changed(
    structure: Structure,
    changes: Changes,
    period: float = 1.0,
    pivots: Mapping[Variable, float] | None = None,
) -> Structure:
    """The same equations in new variables, with time in units of which a sample is `period`.

    Products are multiplied out, about any `pivots`.
    """
    old, sketch = structure, Sketch(structure)
    sketch.terms.clear()
    centres = {variable: sketch.number(value, True) for variable, value in (pivots or {}).items()}

    def bent(factor: Factor) -> tuple[float, Factor]:
        (scale, offset), shape = changes.get(plain(factor.variable), _SAME), SHAPES[factor.shape]
        centre, sign = scale * old.value(factor.centre) + offset, factor.sign * int(np.sign(scale))
        if factor.other is not None:
            other = changes.get(plain(factor.other), _SAME)
            sketch.values[factor.ratio] = ratio = old.values[factor.ratio] * scale / other.scale
            centre += ratio * other.offset
        sketch.values |= {factor.centre: centre, factor.width: abs(scale) * old.value(factor.width)}
        sketch.values.pop("", None)
        weight = abs(scale) ** -shape.degree * (shape.parity if sign < 0 and shape.parity else 1)
        return weight, factor._replace(sign=1 if shape.parity else sign)

    def parts(factor: Factor, alone: bool) -> list[tuple[float, Factor | None]]:
        if factor.shape == BOUNDS:
            change = changes.get(plain(factor.variable), _SAME)
            ends = (factor.centre, factor.width)[:: int(np.sign(change.scale))]
            sketch.values |= {name: change.of(old.values[name]) for name in ends if name}
            held = factor._replace(centre=ends[0], width=ends[1])
            return [(1 / change.scale, held), (-change.offset / change.scale, None)]
        if factor.shape != LINE:
            return [bent(factor)]
        scale, offset = changes.get(key := plain(factor.variable), _SAME)
        centre = "" if alone else centres.get(key, "")
        rest = (sketch.values[centre] if centre else 0.0) - offset
        return [(1 / scale, factor._replace(centre=centre)), (rest / scale, None)]

    shares: dict[tuple[int, tuple[Factor, ...]], list[float]] = {}
    for term in old.terms:
        change = changes.get(term.line, _SAME)
        weight = old.weight(term) * change.scale / (period if term.line >= 0 else 1.0)
        for choice in product(*(parts(each, len(term.factors) == 1) for each in term.factors)):
            factors = tuple(sorted((each for _, each in choice if each), key=str))
            share = weight * math.prod(each for each, _ in choice)
            if centres and len(factors) == 1 < len(choice) and factors[0].shape == LINE:
                shares.setdefault((term.line, ()), []).append(
                    -share * sketch.values.get(factors[0].centre, 0)
                )
                factors = (Factor(factors[0].variable),)
            shares.setdefault((term.line, factors), []).append(share)
    for line, change in changes.items():
        if isinstance(line, int) and line < 0:
            shares.setdefault((line, ()), []).append(change.offset)
    for (line, factors), each in shares.items():
        if abs(sum(each)) > _ROUND_OFF * sum(map(abs, each)):
            sketch.add(line, sum(each), *factors)
    for place, limit in enumerate(old.limits):
        change = changes.get(limit.state, _SAME)
        sketch.values[limit.level] = change.of(old.values[limit.level])
        sketch.limits[place] = limit._replace(side=limit.side * int(np.sign(change.scale)))
    for source in old.sources():
        if source.play:
            sketch.values[source.play] = (
                old.values[source.play] * changes.get(plain(source), _SAME).scale
            )
    sketch.starts = {state: changes.get(state, _SAME).of(at) for state, at in old.starts.items()}
    return sketch.done()


def _with_bounds(own: Structure) -> Structure:
    """The same equations, in which max(x - c, 0) is written max(x, c) - c, and a clip likewise."""
    sketch = Sketch(own)
    for factor in own.factors():
        terms = [term for term in own.terms if factor in term.factors]
        if (
            factor.shape in (HINGE, CLIP)
            and factor.other is None
            and not any(t.factors[1:] for t in terms)
        ):
            corner, far = own.values[factor.centre], factor.width
            if far:
                sketch.values[far] = corner + factor.sign * own.values[far]
            low, high = (factor.centre, far)[:: factor.sign]
            held = Factor(factor.variable, BOUNDS, low, high)
            for term in terms:
                weight = factor.sign * sketch.remove(term)
                sketch.add(term.line, weight, held)
                sketch.add(term.line, -weight * corner)
    return sketch.done()


def measured_states(structure: Structure, outputs: int) -> dict[int, int]:
    """The states that an output is a multiple of, each with the first such output."""
    found: dict[int, int] = {}
    for j in range(outputs):
        read = [term.linear_in for term in structure.of(~j) if term.factors]
        if len(read) == 1 and isinstance(read[0], int):
            found.setdefault(read[0], j)
    return found


def rate_of(structure: Structure, state: int) -> int | None:
    """The state whose rate is a multiple of `state`, if there is one."""
    for line in structure.starts:
        if line != state and [t.linear_in for t in structure.of(line) if t.factors] == [state]:
            return line
    return None


def _sensor(structure: Structure, state: int) -> int | None:
    """The state that only lags `state`, if that is itself no plain lag and so has no unit."""
    own = [term.linear_in for term in structure.of(state) if term.reads(state)]
    for line in structure.starts if own != [state] else ():
        read = {term.linear_in for term in structure.of(line) if term.factors}
        if line != state and read == {line, state} and structure.slope(line, line) < 0:
            return line
    return None


def _zeros(structure: Structure, hidden: list[int]) -> dict[Variable, Change]:
    """A state's zero is where a shape of it bends, or else where one equation needs no constant."""
    offsets: dict[int, float] = {}
    for factor in structure.factors():
        bends = factor.shape not in (LINE, BOUNDS, HINGE, CLIP, "exp") and factor.other is None
        state = factor.variable
        if (
            bends
            and isinstance(state, int)
            and state in hidden
            and rate_of(structure, state) is None
        ):
            offsets.setdefault(state, -structure.values[factor.centre])
    free = [state for state in hidden if state not in offsets]
    integrals = [line for state in free if (line := rate_of(structure, state)) is not None]
    sensors = [line for state in free if (line := _sensor(structure, state)) is not None]
    rows, rights = list[list[float]](), list[float]()
    for line in dict.fromkeys([*integrals, *sensors, *free, *(t.line for t in structure.terms)]):
        row = [structure.slope(line, state) for state in free]
        scaled = (
            np.array([*rows, row]) / (np.abs([*rows, row]).max(axis=1, initial=1e-300)[:, None])
        )
        if len(rows) < len(free) and np.linalg.matrix_rank(scaled, 1e-6) > len(rows):
            known = sum(structure.slope(line, state) * offset for state, offset in offsets.items())
            rows, rights = [*rows, row], [*rights, structure.bias(line) - known]
    if rows:
        offsets |= dict(zip(free, np.linalg.lstsq(rows, rights)[0].tolist(), strict=True))
    return {state: Change(1.0, offset) for state, offset in offsets.items()}


def _scales(
    own: Structure, state: int, loose: list[int], spreads: Mapping[Variable, float]
) -> Iterator[tuple[float, float]]:
    """Scales for `state` that need no other `loose` one, each after its rank: lower is better."""
    if (line := rate_of(own, state)) is not None:
        yield from [(0, own.slope(line, state))] * (line not in loose)
        return
    if (line := _sensor(own, state)) is not None and line not in loose:
        yield 0.5, -own.slope(line, state) / own.slope(line, line)
    home = next((each for each in own.starts if rate_of(own, each) == state), state)
    decay, others = -own.slope(home, state), [each for each in loose if each not in (state, home)]
    for term in own.terms:
        weight = own.weight(term)
        if term.line in others or not term.factors or any(map(term.reads, others)):
            continue
        if term.line == home and not (term.reads(state) or term.reads(home)):
            driver = term.linear_in
            size = abs(weight) * (1.0 if driver is None else spreads[plain(driver)])
            rank = 1 if isinstance(driver, int) else 2 if driver else 4
            if decay > 0 or home == state:
                yield (
                    rank + 3 * (decay <= 0) + 1 / (1 + size),
                    (decay if decay > 0 else 1.0) / weight,
                )
        elif term.line not in (state, home):
            leaving = [t for t in own.of(state) if t.factors == term.factors and term.line >= 0]
            if leaving and term.reads(state) and term.linear_in is None:
                yield 3, -weight / own.weight(leaving[0])
            if term.linear_in == state:
                yield 3.5 if term.line < 0 else 9, weight


def in_units(
    structure: Structure, measured: Changes, period: float, stats: Mapping[Variable, Change]
) -> tuple[Structure, dict[Variable, Change]]:
    """A structure in the units that `measured` leads to, and what became of each variable.

    `stats` has each state's deviation and mean, as the change from its standard score.
    """
    total, structure = dict(measured), _with_bounds(structure)
    claimed = measured_states(structure, sum(isinstance(key, int) for key in measured))
    for state, j in claimed.items():
        total[state] = Change(structure.slope(~j, state), structure.bias(~j)).then(measured[~j])
    own, loose = (
        changed(structure, total, period),
        [s for s in structure.starts if s not in claimed],
    )
    total |= (zeros := _zeros(own, loose))
    own = changed(own, zeros) if zeros else own

    def usual(variable: Variable) -> Change:
        return stats.get(variable, _SAME).then(total.get(variable, _SAME))

    while loose := [state for state in loose if state in own.starts]:
        spreads = {each: abs(usual(each).scale) for each in (*measured, *own.starts)}
        options = [(*o, state) for state in loose for o in _scales(own, state, loose, spreads)]
        rank, scale, state = min(options, default=(_UNTIED, 1.0, loose[0]))
        roots = [each.sign for each in own.factors() if each[:2] == (state, ROOT)]
        scale = math.copysign(scale, roots[0]) if roots and rank >= _UNTIED else scale
        total[state] = total.get(state, _SAME).then(Change(scale))
        own, loose = changed(own, {state: Change(scale)}), [each for each in loose if each != state]
    pivots = {
        each: round(mean, -math.floor(math.log10(abs(spread))))
        for each, (spread, mean) in ((each, usual(each)) for each in (*measured, *own.starts))
        if abs(mean) > _FAR * abs(spread) > 0
    }
    return changed(own, {}, pivots=pivots) if pivots else own, total
