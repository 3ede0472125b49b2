"""Solves normal equations, with damping and with columns that add nothing."""

import numpy as np

from workbench.arrays import Floats
from workbench.compiling import routine, summing_routine


@summing_routine
def eliminate(gram: Floats, count: int, damping: float, biased: bool, factor: Floats) -> None:
    """Cholesky-factor the first `count` columns of `gram`, damped, into `factor`.

    A later row then holds its column's coordinates in the span of the first ones. If the first
    column is a bias, the others are damped by what it leaves of them: so an offset in the user's
    units slows no fit. A column that adds nothing gets an infinite pivot, and hence no step.
    """
    for i in range(len(gram)):
        row = factor[i]
        for j in range(min(i + 1, count)):
            other, rest = factor[j], gram[i, j]
            for k in range(j):
                rest -= row[k] * other[k]
            if j < i:
                row[j] = rest / other[j]
            else:
                own = gram[i, i] if not biased else gram[i, i] - row[0] ** 2 if i else 0.0
                rest += damping * own
                row[j] = np.sqrt(rest) if rest > 1e-14 * gram[i, i] else np.inf


@routine
def solve(factor: Floats, right: Floats, step: Floats) -> float:
    """Set `step` from a factor and the errors' coordinates; returns the drop that it promises."""
    drop = 0.0
    for i in range(len(step) - 1, -1, -1):
        rest = right[i]
        for j in range(i + 1, len(step)):
            rest -= factor[j, i] * step[j]
        step[i] = rest / factor[i, i]
        drop += right[i] ** 2
    return drop
