"""Two simulated temperatures, of which one is heated through a hidden lag and a dead time."""

import numpy as np
import pandas as pd
from scipy.linalg import expm

import workbench as wb
from tests import oracle

TEXT = """
    hidden H in (0, 20)
    param tau = 8, loss = 0.05, share = 0.02
    d(H)/dt = (0.1*delay(Q1, 4) - H)/tau
    d(T1)/dt = 0.2*H - loss*T1 - share*(T1 - T2)
    d(T2)/dt = 0.01*Q2 - loss*T2 + share*(T1 - T2)
"""
HEATERS = wb.Model.parse(TEXT)
NOISE = {"T1": 0.05, "T2": 0.01}


def matrices(tau=8, loss=0.05, share=0.02):
    """A and B of the rates of H, T1 and T2, without the dead time."""
    rates = [[-1 / tau, 0, 0], [0.2, -loss - share, share], [0, share, -loss - share]]
    return np.array(rates), np.array([[0.1 / tau, 0], [0, 0], [0, 0.01]])


def exact(table, **numbers):
    """The three signals from rest, by the matrix exponential, for rows 2 s apart."""
    rates, drive = matrices(**numbers)
    inputs = np.column_stack([table.Q1.shift(2).bfill(), table.Q2])
    rests, decay = -np.linalg.solve(rates, drive @ inputs.T).T, expm(2 * rates)
    states = [rests[0]]
    for rest in rests[:-1]:
        states.append(rest + decay @ (states[-1] - rest))
    return pd.DataFrame(states, table.index, ["H", "T1", "T2"])


def logged(rows=300, seed=0):
    """A log of the inputs and the noisy temperatures."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: oracle.steps(rng, rows, 10, 90) for name in ("Q1", "Q2")})
    table.index = pd.date_range("2024-01-01", periods=rows, freq="2s", name="time")
    truth = exact(table)
    return table.assign(**{n: truth[n] + size * rng.normal(size=rows) for n, size in NOISE.items()})
