"""A simulated stand-in for the distillation column of Hinchliffe 2001, section 3.4.3.

The mixture is binary, with constant relative volatility and constant molar flows. The feed is a
saturated liquid and the condenser is total. Every constant is our own choice, not a measurement.
"""

import numpy as np
import pandas as pd

from workbench.arrays import Floats

TRAYS = 48  # numbered from the top
FEED_TRAY = 29
MEASURED_TRAYS = (12, 27, 42)
VOLATILITY = 1.6
FEED_FRACTION = (0.45, 0.65)
REFLUX_RATIO = (3.0, 4.4)
DRAW = (0.68, 1.0)  # distillate flow over the feed's flow of the light component

_BISECTIONS = 56


def records(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The measured trays' and the bottom product's compositions at random operating points."""
    feed, ratio, draw = (rng.uniform(*span, rows) for span in (FEED_FRACTION, REFLUX_RATIO, DRAW))
    distillate = draw * feed
    x = profile(feed, ratio * distillate, (ratio + 1) * distillate)
    return pd.DataFrame({f"x{tray}": x[tray] for tray in MEASURED_TRAYS} | {"xB": x[-1]})


def profile(
    feed: Floats,
    reflux: Floats,
    boilup: Floats,
    *,
    trays: int = TRAYS,
    feed_tray: int = FEED_TRAY,
    volatility: float = VOLATILITY,
) -> Floats:
    """The light component's steady mole fraction in the condenser, each tray and the reboiler.

    `feed` is its fraction in the feed, and flows are per unit of feed. The result has one column
    for each operating point. Each section is stepped from its product towards the feed, which is
    the stable direction, and bisection finds the bottom composition at which the two meet.
    """
    distillate = boilup - reflux
    bottoms = 1 - distillate
    x = np.empty((trays + 2, len(feed)))
    low, high = np.maximum((feed - distillate) / bottoms, 0), feed
    for _ in range(_BISECTIONS):
        x[-1] = (low + high) / 2
        x[0] = (feed - bottoms * x[-1]) / distillate
        for tray in range(1, feed_tray + 1):
            vapour = (reflux * x[tray - 1] + distillate * x[0]) / boilup
            x[tray] = vapour / (volatility - (volatility - 1) * vapour)
        from_top = x[feed_tray].copy()
        for tray in range(trays, feed_tray - 1, -1):
            vapour = volatility * x[tray + 1] / (1 + (volatility - 1) * x[tray + 1])
            x[tray] = (boilup * vapour + bottoms * x[-1]) / (reflux + 1)
        too_rich = x[feed_tray] > from_top
        low, high = np.where(too_rich, low, x[-1]), np.where(too_rich, x[-1], high)
    return x
