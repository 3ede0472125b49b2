"""Compiled steady states of a program, its exact derivatives there, and its slowest pole."""

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.compiling import inline, kernel, routine, switch
from workbench.model.kernels.machine import FIRST_FILTER
from workbench.model.kernels.program import ARITY, FEEDBACK, INPUT, Program
from workbench.model.primitives import PRIMITIVES

NEUTRAL = 1e-8  # feedback whose slopes sum to within this of 1 integrates
_NEWTON_STEPS = 40

_FIRST_SLOPE = np.cumsum([0] + [each.arity for each in PRIMITIVES.values()])
_value = switch([inline(each.value) for each in PRIMITIVES.values()])
_slope = switch([inline(slope) for each in PRIMITIVES.values() for slope in each.slopes])


@routine
def _link(code: Ints, arguments: Ints, stack: Ints) -> int:
    """Find each node's first two arguments; leave the roots on `stack` and return their count."""
    depth = 0
    for i in range(len(code)):
        if code[i, 0] >= 0:
            arity = ARITY[code[i, 0]]
            depth -= arity
            arguments[i, 0], arguments[i, 1] = stack[depth], stack[depth + min(1, arity - 1)]
        stack[depth] = i
        depth += 1
    return depth


@routine
def _hold(
    code: Ints,
    arguments: Ints,
    roots: Ints,
    inputs: Floats,
    level: float,
    values: Floats,
    slopes: Floats,
) -> tuple[float, float]:
    """f and ∂f/∂y with every signal held, so that filters pass theirs. Fills in ∂f/∂node."""
    for i in range(len(code)):
        op, a, b = code[i, 0], values[arguments[i, 0]], values[arguments[i, 1]]
        slopes[i] = 0.0
        if op >= 0:
            values[i] = a if op >= FIRST_FILTER else _value(op, (a, b))
        elif op in (INPUT, FEEDBACK):
            values[i] = inputs[code[i, 1]] if op == INPUT else level
    total = feedback = 0.0
    for root in roots:
        total, slopes[root] = total + values[root], 1.0
    for i in range(len(code) - 1, -1, -1):
        op, left, right = code[i, 0], arguments[i, 0], arguments[i, 1]
        if op == FEEDBACK:
            feedback += slopes[i]
        elif op >= FIRST_FILTER:
            slopes[left] = slopes[i]
        elif op >= 0:
            for side in range(ARITY[op]):
                slope = _slope(_FIRST_SLOPE[op] + side, (values[left], values[right], values[i]))
                slopes[arguments[i, side]] = slopes[i] * slope
    return total, feedback


@kernel
def settle(program: Program, inputs: Floats, starts: Floats) -> tuple[Floats, Flags, Floats]:
    """For each row of `inputs`: the output's level, whether it rests there, and ∂f/∂node.

    Newton's method solves y = f(y) from each of the row's `starts`, until it finds a solution with
    f'(y) < 1. If it finds none, the level is the first start. Where f is undefined, so are its
    slopes.
    """
    code, values, count = program.code, program.values.copy(), len(inputs)
    arguments, roots = np.zeros((len(code), 2), np.int64), np.zeros(len(code), np.int64)
    roots = roots[: _link(code, arguments, roots)]
    levels, rests, slopes = np.zeros(count), np.zeros(count, np.bool_), np.zeros((count, len(code)))
    for row in range(count):
        for start in starts[row]:
            level = start
            for _ in range(_NEWTON_STEPS):
                value, slope = _hold(
                    code, arguments, roots, inputs[row], level, values, slopes[row]
                )
                if not abs(value - level) > 1e-13 * abs(level):
                    rests[row] = np.isfinite(value) and slope < 1.0 - NEUTRAL
                    break
                step = (value - level) / (1.0 - slope)
                if abs(step) <= max(1e-8 * abs(level), 1e-12 * abs(start)):
                    rests[row], level = slope < 1.0 - NEUTRAL, level + step
                    break
                level += step
            if rests[row]:
                levels[row] = level
                break
        else:
            levels[row] = starts[row, 0]
            value, _ = _hold(code, arguments, roots, inputs[row], levels[row], values, slopes[row])
            if not np.isfinite(value):
                slopes[row] = np.nan
    return levels, rests, slopes


@routine
def _within(feedback: Floats, radius: float, work: Floats) -> bool:
    """The Schur-Cohn test: whether all roots of 1 - Σ feedback[i] z^(-1-i) are inside `radius`."""
    scale = -1.0
    for i in range(len(work)):
        scale /= radius
        work[i] = scale * feedback[i] if feedback[i] else 0.0
    for last in range(len(work) - 1, -1, -1):
        reflection = work[last]
        if not abs(reflection) < 1.0:
            return False
        for i in range((last + 1) // 2 if reflection else 0):
            a, b, rest = work[i], work[last - 1 - i], 1.0 - reflection**2
            work[i], work[last - 1 - i] = (a - reflection * b) / rest, (b - reflection * a) / rest
    return True


@kernel
def largest_radius(feedback: Floats) -> float:
    """The size of the largest pole of any row of finite slopes, by bisection.

    Most rows need one test to show that they beat no earlier one, so this is far quicker than
    finding their eigenvalues.
    """
    high, work = 0.0, np.empty(feedback.shape[1])
    for row in feedback:
        size = np.abs(row).sum()
        if size > 0.0 and not (high > 0.0 and _within(row, high, work)):
            low, high = high, 1.0 + size
            while high - low > 1e-12 * high:
                middle = 0.5 * (low + high)
                low, high = (low, middle) if _within(row, middle, work) else (middle, high)
    return high
