"""A simulated plant's log, to put faults into."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy.signal import lfilter

SEEDS = st.integers(0, 10_000)


def respond(u, rng, noise=0.01):
    """y[k] = 0.8 y[k-1] + 0.2 (x + 0.5 x²), with x = u[k-2], from rest."""
    x = np.concatenate([u[:1], u[:1], u[:-2]])
    x = x + 0.5 * x**2
    return x[0] + lfilter([0.2], [1, -0.8], x - x[0]) + rng.normal(0, noise, len(u))


def log(seed=0, rows=1000, hold=10, noise=0.01):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(0, 1, rows // hold + 1), hold)[:rows]
    return pd.DataFrame({"u": u, "y": respond(u, rng, noise)})


def timed(table, freq="min", start="2024-03-13", tz=None):
    return table.assign(Time=pd.date_range(start, periods=len(table), freq=freq, tz=tz))


def as_file(table, **options):
    return table.to_csv(index=False, **options).encode()
