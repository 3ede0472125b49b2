"""Simulated logs of a lag of gain 2 under a drifting disturbance, in open and in closed loop."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

GAIN, TIME_CONSTANT, LAG = 2.0, 15.0, 4
POLE = np.exp(-1 / TIME_CONSTANT)


def steps(rng, rows=1200, hold=100):
    return np.repeat(rng.normal(size=rows // hold + 1), hold)[:rows]


def answer(u, lag=LAG):
    """The plant's output without any disturbance."""
    return lfilter([0.0] * lag + [GAIN * (1 - POLE)], [1, -POLE], u)


def disturbance(rng, rows, drift=0.02, noise=0.02):
    return drift * rng.normal(size=rows).cumsum() + noise * rng.normal(size=rows)


def open_loop(rng, u, lag=LAG, **sizes):
    return pd.DataFrame({"u": u, "y": answer(u, lag) + disturbance(rng, len(u), **sizes)})


def closed_loop(rng, setpoint, *, reset=0.04, rate=0.0, late=0, dither=0.0, limit=np.inf):
    """The plant under PID control, which reads the output `late` samples after it is logged."""
    rows = len(setpoint)
    u, y, state, integral, before = np.zeros(rows), disturbance(rng, rows), 0.0, 0.0, 0.0
    for k in range(rows):
        state = POLE * state + GAIN * (1 - POLE) * u[k - LAG]
        y[k] += state
        error = setpoint[k] - y[max(k - late, 0)]
        integral = np.clip(integral + reset * error, -limit, limit)
        wanted = 0.6 * error + integral + rate * (error - before) + dither * rng.normal()
        u[k], before = np.clip(wanted, -limit, limit), error
    return pd.DataFrame({"setpoint": 50 + setpoint, "u": 40 + u, "y": 50 + y})


def unstable_loop(rng, rows=600):
    """y[k] = 1.05 y[k-1] + 0.1 u[k-1], held by feedback at setpoints that step."""
    u, y = np.zeros((2, rows))
    for k, setpoint in enumerate(steps(rng, rows - 1, 30), 1):
        y[k] = 1.05 * y[k - 1] + 0.1 * u[k - 1] + 0.01 * rng.normal()
        u[k] = 2 * (setpoint - y[k])
    return pd.DataFrame({"u": u, "y": y})
