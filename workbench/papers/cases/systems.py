"""The test systems whose equations Hinchliffe 2001 gives (equations 3-9, 5-17 and 5-19)."""

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.papers.cases.steps import random_steps

_SETTLING = 200


def static_records(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Random points of y = u1⁵ - 2 u2³ + u1, on which u3 has no effect."""
    u1, u2, u3 = rng.uniform(0, 1, (3, rows))
    return pd.DataFrame({"u1": u1, "u2": u2, "u3": u3, "y": u1**5 - 2 * u2**3 + u1})


def narendra_records(
    rows: int, rng: np.random.Generator, *, lag: int, holds: tuple[int, int]
) -> pd.DataFrame:
    """The Narendra system under random steps in [0, 5]."""
    return narendra_response(random_steps(rows, (0, 5), holds, rng), lag)


def narendra_response(u: Floats, lag: int = 1) -> pd.DataFrame:
    """The response to `u`, from rest, of Narendra and Parthasarathy's system.

    y[k] = y[k-1] y[k-2] (2.5 + y[k-1]) / (1 + y[k-1]² + y[k-2]²) + u[k-lag]
    """
    # Inputs near 0 have a second stable state near 0. Starting high keeps to the upper one.
    y = [5.0, 5.0]
    for k in range(-_SETTLING, len(u)):
        feedback = y[-1] * y[-2] * (2.5 + y[-1]) / (1 + y[-1] ** 2 + y[-2] ** 2)
        y.append(feedback + u[max(k - lag, 0)])
    return pd.DataFrame({"u": u, "y": y[2 + _SETTLING :]})
