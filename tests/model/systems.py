"""Simulated plants that between them use all of the notation."""

import numpy as np
import pandas as pd

from tests import oracle
from workbench import Model

TEXTS = {
    "tanks": """
        hidden upper in (0, 10)                       # it overflows
        param inflow = 0.1, a = 0.04 in (0, 1)
        const top = 10
        def soft(x, h) = x/(h + x)
        d(upper)/dt = inflow*pump - a*sqrt(upper)
        d(level)/dt = a*sqrt(upper) - 0.5*soft(level, top)
        period 4
    """,
    "heaters": """
        param gain = 0.6, loss = 0.02, coupling = 0.01, lag = 12
        hidden H1, flow
        flow = coupling*(H1 - T2)
        d(H1)/dt = gain*Q1 - loss*(H1 - 20) - flow
        d(T1)/dt = (H1 - T1)/lag
        d(T2)/dt = 0.5*gain*Q2 - loss*(T2 - 20) + flow
        period 3
    """,
    "dead times": """
        d(y)/dt = -0.1*y + 0.2*delay(u, 12.5)**2 - 0.1*delay(valve, 3.2)
        hidden valve
        valve = tanh(v)
        period 2
    """,
    "spring": """
        hidden speed
        d(position)/dt = speed
        d(speed)/dt = force - 0.3*speed - 2*position - 0.5*position**3
        period 0.5
    """,
    "differences": """
        hidden x in (-1, 1.2)
        y[k] = 0.5*y[k-2] + 0.2*z[k] + 0.3*delay(u, 2.25) + lowpass(v[k-1], 4)
        x[k+1] = 0.7*x[k] + 0.4*u[k] - 0.1*y[k]
        z = exp(x) - 0.1*y[k-1]
    """,
    "mixed": """
        hidden push
        push[k] = 0.6*push[k-1] + 0.4*(u[k] - y[k])
        d(y)/dt = (push - y)/5 + 0.05*lowpass(u[k], 3)
        period 1
    """,
}
SYSTEMS = {name: Model.parse(text) for name, text in TEXTS.items()}


def inputs_for(model, rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: oracle.steps(rng, rows, 0.5, 1.5) for name in model.inputs})
