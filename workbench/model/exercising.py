"""What a model's own runs say of it: how finely to integrate it, and how many digits it needs."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from workbench.arrays import Floats
from workbench.model import simulation, steady
from workbench.model.expression.nodes import Call, Node, Number, Signal, call, negated
from workbench.model.expression.simplifying import split_weight, weighted
from workbench.model.integration import SCHEMES, Scheme
from workbench.model.kernels import least_squares
from workbench.model.kernels.program import Records, parameters
from workbench.model.lowering import TooLarge, lower
from workbench.model.primitives import FILTERS
from workbench.model.system import System

_LONGEST_HOLD = 300
_GROSS = 0.1  # of an output's range: a run this far from the stiff scheme's is no solution
_ROUNDING = 0.02  # of the model's own error: what all rounding together may change its output by
_LEAST_ERROR, _UNKNOWN_ERROR = 1e-6, 1e-3  # of the output's range
_RUNAWAY = 100.0  # times the output's range
_CHATTER = 1e20  # a number's effect, as if it needed ten digits: the integration is then unstable
# Rows and reach. A plant may never have been held at its extremes, and an unstable one soon leaves.
_EXERCISES = (*((2_000, reach) for reach in (1.0, 0.5, 0.25, 0.1)), (40, 0.1), (10, 0.1))
_TYPED_DIGITS, _MOST_DIGITS = 7, 12


def exercise(system: System, rows: int, reach: float = 1.0) -> Records:
    """A free run on random steps of every length, over the inputs' ranges or else about 1.

    The steps keep to the share `reach` of each range, about its middle.
    """
    rng, signals = np.random.RandomState(0), []  # unlike a Generator, the same in every NumPy
    for name in system.inputs:
        holds = np.cumsum(min(_LONGEST_HOLD, rows // 5) ** rng.rand(rows // 8))
        low, high = system.ranges.get(name, (0.5, 1.5))
        margin = (1 - reach) * (high - low) / 2
        levels = rng.uniform(low + margin, high - margin, rows)
        signals.append(levels[np.searchsorted(holds, np.arange(rows))])
    outputs = np.full((len(system.outputs), rows), np.nan)
    records = simulation.warmed(
        np.vstack([*signals, outputs]), np.array([0, rows]), 0, len(outputs)
    )
    middles = [np.mean(system.ranges.get(name, math.nan)) for name in system.outputs]
    return records._replace(initial=np.array([middles]))


def accurate_scheme(
    run: Callable[[Scheme], Floats], first: Scheme, tolerance: float, cornered: bool
) -> Scheme:
    """The cheapest scheme from `first` on whose run the next one confirms, or else the nearest.

    `tolerance` is a share of each output's range. If the model is `cornered`, its limits may hold
    two unstable runs in the same wrong place, so a stiff scheme must roughly agree as well.
    """

    def gap(coarse: Floats, fine: Floats) -> float:
        with np.errstate(all="ignore"):
            scales = np.ptp(fine, axis=1) + 1e-7 * np.abs(fine).max(axis=1) + 1e-300
            return float(
                np.nan_to_num(np.abs(coarse - fine).max(axis=1) / scales, nan=np.inf).max()
            )

    @cache
    def stiff() -> Floats | None:
        with suppress(TooLarge):
            return run(next(each for each in SCHEMES if each.stiff))
        return None

    gaps, ladder = {first: math.inf}, (Scheme(), *SCHEMES)
    runs = ((each, run(each)) for each in ladder[ladder.index(first) :])
    for (scheme, coarse), (_, fine) in pairwise(runs):
        gaps[scheme] = gap(coarse, fine)
        if gaps[scheme] <= tolerance:
            other = stiff() if cornered else None
            if other is None or not _GROSS < gap(coarse, other) < math.inf:
                return scheme
        failed = not (np.isfinite(coarse).all() or np.isfinite(fine).all())
        if failed and (other := stiff()) is not None and not np.isfinite(other).all():
            break  # it is the model that fails
    return min(gaps, key=lambda each: max(gaps[each], _GROSS * (gaps[each] <= tolerance)))


def centred(system: System) -> System:
    """A sum in which each linear term of a signal far from zero is about a round value of it."""
    if not system.without_disturbances().is_plain:
        return system
    constant, terms = 0.0, []
    for term in system.terms:
        weight, gene = split_weight(term)
        inner = gene.args[0] if isinstance(gene, Call) and gene.name in FILTERS else gene
        low, high = system.ranges.get(inner.name, (0, 0)) if isinstance(inner, Signal) else (0, 0)
        if 0 < high - low < abs(low + high) / 2:
            centre = round((low + high) / 2, -math.floor(math.log10((high - low) / 2)))
            moved: Node = call("add", inner, negated(Number(float(centre), True)))
            if isinstance(gene, Call):
                moved = Call(gene.name, (moved, *gene.args[1:]))
            constant, term = constant + weight.value * centre, weighted(weight, moved)
        terms.append(term)
    own = [place for place, term in enumerate(terms) if isinstance(term, Number) and not term.fixed]
    if not constant or not own:
        return system
    terms[own[0]] = Number(split_weight(terms[own[0]])[0].value + constant)
    return system.with_terms(terms)


def rounded(system: System, digits: int, error: float | None, scheme: Scheme) -> System:
    """`system` with each number to at least `digits`, and to as many as its free run needs.

    `error` is the model's own, as a share of the outputs' ranges. A short fixed number stays.
    """

    def loosened(number: Number) -> Number:
        kept = number.fixed and _to(number.value, _TYPED_DIGITS) == number.value
        return number._replace(fixed=kept or not math.isfinite(number.value))

    loose = system.without_disturbances().with_numbers(loosened).numbered()
    step = lower(loose, scheme=scheme)
    program, names, count = step.program(), step.numbers, len(system.outputs)
    with np.errstate(all="ignore"):
        stated = np.array([np.ptp(system.ranges.get(name, 0.0)) for name in system.outputs])
        for rows, reach in _EXERCISES:
            records = exercise(system, rows, reach)
            starts = steady.starts(program, records)
            values = simulation.run(program, records, starts)
            allowed = _ROUNDING * max(error or _UNKNOWN_ERROR, _LEAST_ERROR)
            noise = np.zeros((count, 7))
            noise[:, 2] = allowed * (
                np.where(stated, stated, np.ptp(values, axis=1))
                + 1e-12 * np.abs(values).max(axis=1)
            )
            noise[:, 4] = noise[:, 2] ** 2
            effects = least_squares.effects(
                program, parameters(program), records._replace(measured=values), starts, noise
            )
            tame = np.ptp(values, axis=1) < np.where(stated, _RUNAWAY * stated, np.inf)
            shares = effects * program.values[parameters(program)] ** 2 / rows
            if tame.all() and ((shares < _CHATTER).all() or not system.integrates):
                break
    shorter = {}
    for name, value, effect in zip(
        names, program.values[parameters(program)].tolist(), effects.tolist(), strict=True
    ):
        bound = (
            1 / math.sqrt(effect * len(names) / records.rows) if 0 < effect < math.inf else math.inf
        )
        if not math.isfinite(effect) and system.ranges:
            bound = 0.0
        tries = (_to(value, n) for n in range(digits, max(digits, _MOST_DIGITS)))
        shorter[name] = next((each for each in tries if abs(each - value) <= bound), value)
    kinds = iter(_kinds(system))
    result = (
        system.with_numbers(loosened)
        .with_values(shorter)
        .with_numbers(lambda n: n._replace(fixed=next(kinds)))
    )
    named = tuple(
        each._replace(
            number=each.number._replace(value=min(max(each.number.value, each.low), each.high))
        )
        for each in result.named
    )
    return replace(result, named=named)


def _kinds(system: System) -> list[bool]:
    """Whether each number is fixed, in the order of `with_numbers`."""
    found: list[bool] = []
    system.with_numbers(lambda number: found.append(number.fixed) or number)  # type: ignore[func-returns-value]
    return found


def _to(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
