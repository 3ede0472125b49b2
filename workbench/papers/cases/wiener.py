"""The simple Wiener process of Rodríguez-Vázquez and Fleming, section 4.1, and their models of it.

The equations and the input are a reconstruction that fits the paper's Table 2 closely.
"""

import numpy as np
import pandas as pd

LEVELS = (-1, 3, 1, 3, 3, 3, 1, -1, -1, 3, 3, -1, 3, -1, 1, 3, 1, 1, 1, 3, -1, -1, 1, 1, -1, 1)
HOLD = 5  # samples
PERIOD = 2.0  # s
TIME_CONSTANT = 10.0  # s

Monomial = tuple[tuple[str, int], ...]
"""A product of (signal, lag) factors. The empty product is the constant term."""

_Y1, _Y2, _U1, _U2 = ("y", 1), ("y", 2), ("u", 1), ("u", 2)

STRUCTURES: dict[str, tuple[Monomial, ...]] = {
    "MOGP1": ((), (_Y1,), (_U1,), (_Y1, _Y1), (_Y1, _U1), (_U1, _U1)),
    "MOGP2": ((), (_Y1,), (_U2,), (_Y1, _Y1), (_Y1, _U1), (_U1, _U1)),
    "MOGP3": ((), (_Y1,), (_U1,), (_Y1, _Y1), (_U1, _U1), (_Y2, _U1), (_U1, _U2)),
    "MOGP4": ((), (_Y1,), (_Y2,), (_Y1, _Y1), (_Y1, _Y2), (_Y1, _U1), (_U1, _U1)),
    "stepwise": ((), (_Y1,), (_Y2,), (_Y1, _Y1), (_Y2, _Y2), (_Y1, _U1), (_U1, _U1)),
    "orthogonal": ((), (_Y1,), (_Y2,), (_U1,), (_U2,), (_Y1, _U1), (_U1, _U1)),
}
"""The terms of each model in the paper's Table 3."""

PUBLISHED: dict[str, tuple[float, float]] = {
    "MOGP1": (2.3839e-3, 6.0221e-3),
    "MOGP2": (2.1978e-3, 6.7967e-3),
    "MOGP3": (1.6484e-3, 6.4279e-3),
    "MOGP4": (1.6474e-3, 7.8151e-3),
    "stepwise": (1.6808e-3, 7.8526e-3),
    "orthogonal": (5.2243e-3, 26.808e-3),
}
"""Each model's one-step (VAR) and free-run (LTPE) mean square error in the paper's Table 2."""


def records(rows: int, rng: np.random.Generator | None = None) -> pd.DataFrame:
    """The response of 10 v' + v = u, y = 2 + v + 0.5 v², from v = 0, under a zero-order hold.

    The input runs through `LEVELS`, which `rng` shuffles if it is given.
    """
    levels = LEVELS if rng is None else rng.permutation(LEVELS)
    u = np.resize(np.repeat(levels, HOLD), rows).astype(float)
    pole, v = np.exp(-PERIOD / TIME_CONSTANT), np.zeros(rows)
    for k in range(1, rows):
        v[k] = pole * v[k - 1] + (1 - pole) * u[k - 1]
    return pd.DataFrame({"u": u, "y": 2 + v + 0.5 * v**2})
