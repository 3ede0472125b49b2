"""Where a program's lines come to rest while its inputs are held, and its slopes there."""

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.compiling import kernel, routine
from workbench.model.kernels.program import FEEDBACK, Program
from workbench.model.kernels.stepper import Stepper, advance, linearise, stepper
from workbench.model.kernels.wiring import copy, fill

NEUTRAL = 1e-8  # a mode whose pole is this near to 1 integrates
STEPS, GROWTH = 80, 2.0


@routine
def _solve(matrix: Floats) -> float:
    """Solve the equations whose right side is the last column, in place. Gives the determinant."""
    count, determinant = len(matrix), 1.0
    for i in range(count):
        best = i
        for j in range(i + 1, count):
            best = j if abs(matrix[j, i]) > abs(matrix[best, i]) else best
        pivot = matrix[best, i]
        determinant *= pivot if best == i else -pivot
        for n in range(count + 1):
            matrix[best, n], matrix[i, n] = matrix[i, n], matrix[best, n] / pivot
        for j in range(count):
            factor = matrix[j, i]
            for n in range(count + 1 if j != i else 0):
                matrix[j, n] -= factor * matrix[i, n]
    return determinant


@routine
def _rest(
    step: Stepper, inputs: Floats, point: int, unknowns: Ints, matrix: Floats, moves: Floats
) -> bool:
    """Move the past of the `unknowns` to x = f(x), and say whether they would stay there.

    One unknown takes Newton's steps. Several take implicit steps through time, each longer than
    the last, which end as Newton's but keep to where the plant itself would go.
    """
    count, levels = len(unknowns), step.past[:, 0]
    slowness, scale = 1.0 if count > 1 else 0.0, 0.0
    fill(moves, 0.0)
    for s in unknowns:
        scale = max(scale, abs(levels[s]))
    for done in range(STEPS if count > 1 else STEPS // 2):
        advance(step, step.live if done else step.nodes, inputs, point, point, True)
        linearise(step, step.live, True, True)
        balanced, total, size = True, 0.0, scale
        for s in unknowns:
            size = max(size, abs(levels[s]))
        for i in range(count):
            s = unknowns[i]
            matrix[i, count] = step.now[s] - levels[s]
            balanced &= abs(matrix[i, count]) <= 1e-13 * abs(levels[s]) + 1e-16 * size
            for j in range(count):
                matrix[i, j] = (i == j) - step.jacobian[s, j]
                total += matrix[i, j] + matrix[i, count]
        if not np.isfinite(total):
            if slowness == 0.0 or not np.any(moves):
                return False
            slowness *= GROWTH
            for i in range(count):
                moves[i] *= 0.5
                levels[unknowns[i]] -= moves[i]
            continue
        slowness = 0.0 if balanced or slowness < NEUTRAL else slowness
        for i in range(count):
            matrix[i, i] += slowness
        stays, close = _solve(matrix) >= NEUTRAL**count, slowness == 0.0
        if balanced:
            return stays
        for i in range(count):
            moves[i] = matrix[i, count]
            close &= abs(moves[i]) <= 1e-8 * abs(levels[unknowns[i]]) + 1e-12 * size
            levels[unknowns[i]] += moves[i]
        if close:
            return stays
        slowness /= GROWTH
    return False


@kernel
def settle(
    program: Program, inputs: Floats, guesses: Floats, unknowns: Ints
) -> tuple[Floats, Flags]:
    """For each column of `inputs`, the lines at rest, and whether they do rest.

    `guesses` is indexed [point, guess, line]. Lines that are not `unknowns` keep their guess, and
    so do all where no guess leads to rest: the first one.
    """
    count, lines = len(unknowns), len(program.lines)
    step, matrix, moves = stepper(program, count), np.zeros((count, count + 1)), np.zeros(count)
    for i in range(step.wiring.used):
        node = step.wiring.nodes[i]
        for j in range(count):
            if node.op == FEEDBACK and node.lag and node.signal == unknowns[j]:
                step.slots[i, 0] = j
    levels, rests = np.zeros((len(guesses), lines)), np.zeros(len(guesses), np.bool_)
    for point in range(len(guesses)):
        copy(levels[point], guesses[point, 0])
        for guess in guesses[point]:
            for s in range(lines):
                step.past[s, 0] = guess[s]
            if _rest(step, inputs, point, unknowns, matrix, moves):
                rests[point] = True
                for s in unknowns:
                    levels[point, s] = step.past[s, 0]
                break
    return levels, rests


@kernel
def slopes(
    program: Program, inputs: Floats, levels: Floats, slots: Ints, width: int, held: bool
) -> tuple[Floats, Floats]:
    """Each signal after one step from these `levels` of the lines, and its Jacobian by `slots`.

    The filters are at rest. If `held` they stay so, and pass on what they are given.
    """
    step = stepper(program, width)
    for i in range(len(slots)):
        step.slots[i, 0], step.slots[i, 1] = slots[i, 0], slots[i, 1]
    values = np.zeros((len(levels), len(step.now)))
    jacobians = np.zeros((len(levels), len(step.now), width))
    for point in range(len(levels)):
        for s in range(levels.shape[1]):
            step.past[s, 0] = levels[point, s]
        advance(step, step.nodes, inputs, point, point, True)
        linearise(step, step.nodes, held, True)
        copy(values[point], step.now)
        for s in range(len(step.now)):
            copy(jacobians[point, s], step.jacobian[s])
    return values, jacobians
