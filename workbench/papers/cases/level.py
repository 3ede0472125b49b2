"""A simulated stand-in for the liquid-level rig of Rodríguez-Vázquez and Fleming, section 4.2.

A pump fills a cylindrical tank, which is joined at its base to a conical one that drains freely.
Every constant is our own choice, not a measurement.
"""

import math

import numpy as np
import pandas as pd

from workbench.papers.cases.steps import random_steps

PERIOD = 10.0  # s
INFLOW = 0.2  # L/s, at the operating point
PUMP_GAIN = 0.08  # L/s for one unit of input
CYLINDER_AREA = 1.0  # dm²
CONE_TIP_RADIUS = 0.3  # dm
CONE_SLOPE = 0.15  # of radius over height
LINK_VALVE = 0.2  # L/s at a head of 1 dm
DRAIN_VALVE = 0.12  # L/s at a head of 1 dm
NOISE = 0.03  # dm, standard deviation

_SUBSTEPS = 40


def records(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The cone's measured level under a white Gaussian pump signal, both as deviations."""
    u = rng.standard_normal(rows)
    level = respond(u.tolist())
    return pd.DataFrame({"u": u, "y": np.array(level) - level[0] + rng.normal(0, NOISE, rows)})


def step_test(rows: int = 1000, seed: int = 0) -> pd.DataFrame:
    """The inflow and the cone's measured level, in their units, under large steps of the pump."""
    rng = np.random.default_rng(seed)
    u = random_steps(rows, (-1.8, 1.2), (15, 60), rng)
    level = respond(u.tolist()) + rng.normal(0, NOISE, rows)
    table = pd.DataFrame(
        {"time": PERIOD * np.arange(rows), "inflow": INFLOW + PUMP_GAIN * u, "level": level}
    )
    table.attrs["units"] = {"time": "s", "inflow": "L/s", "level": "dm"}
    return table


def respond(pump: list[float]) -> list[float]:
    """The cone's true level in dm before each sample of `pump` acts, from the operating point."""
    cone = (INFLOW / DRAIN_VALVE) ** 2
    cylinder = cone + (INFLOW / LINK_VALVE) ** 2
    step, levels = PERIOD / _SUBSTEPS, []
    for u in pump:
        levels.append(cone)
        inflow = max(INFLOW + PUMP_GAIN * u, 0)
        for _ in range(_SUBSTEPS):
            link = LINK_VALVE * math.copysign(math.sqrt(abs(cylinder - cone)), cylinder - cone)
            area = math.pi * (CONE_TIP_RADIUS + CONE_SLOPE * cone) ** 2
            cylinder += step * (inflow - link) / CYLINDER_AREA
            cone = max(cone + step * (link - DRAIN_VALVE * math.sqrt(cone)) / area, 0)
    return levels
