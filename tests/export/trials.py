"""The models and tables on which every export is compared with `simulate`."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from tests import oracle
from workbench import Model
from workbench.model.expression.nodes import Number, Signal, call, map_signals
from workbench.model.origin import Origin
from workbench.model.primitives import OPERATIONS

ROWS = 40
NAMES = [
    *[
        "N",
        "n",
        "S",
        "E",
        "I",
        "lambda",
        "k",
        "exp",
        "np",
        "z1",
        "t1",
        "end",
        "int",
        "9",
        "_",
        "温度",
    ],
    *["FIC-101.PV", "FIC_101_PV", "fic 101 pv", "Temp °C", "a_b%", "<b>x</b>", "x" * 50, "x" * 51],
    *["it's", 'say "so"', "'''", '"""', "two\nlines", "cr\rlf\u2028", "a */ b /* c", "a *) b (* c"],
    *["what??/", "back\\", "\\n", "{{ 1 }}", "{0}", "$x^2$ & #~", "%{", "`", "\u202eevil"],
]


def _in_plant_units(model):
    """The same model with inputs near 1e5 and an output near 1e-3."""

    def unscaled(signal):
        if signal.name == model.output:
            return call("mul", Number(1e3), signal)
        return call("mul", Number(0.01), call("add", signal, Number(-1e5)))

    terms = [call("mul", Number(1e-3), map_signals(term, unscaled)) for term in model.terms]
    return replace(model, terms=tuple(terms))


def with_units(model, units, time=None):
    return replace(model, origin=Origin(0, {}, units, time, 1, 1))


def awkward(names=NAMES):
    """A model and a table in which every name and unit is a trap for some language."""
    terms = [call("mul", Number(0.1 + i), Signal(name, i % 3)) for i, name in enumerate(names)]
    output = "y */ *) \n'\\"
    model = Model.of(output, (*terms, call("mul", Number(0.5), Signal(output, 1))), period=2.5)
    units = dict(zip(names, reversed(names), strict=True))
    return with_units(model, units), oracle.random_table(ROWS, names=[*names, output])


@cache
def trials(seeds=1):
    """(model, table) for each operation and seed, a third in plant units, then the odd shapes."""
    found = []
    for seed, root in enumerate([*OPERATIONS] * seeds):
        dynamic = root in oracle.FILTERS or seed % 5 > 0
        model = oracle.random_model(seed, dynamic=dynamic, root=root)
        table = oracle.random_table(ROWS, seed)
        if seed % 3 == 0:
            model, table = _in_plant_units(model), table * [100, 100, 1e-3] + [1e5, 1e5, 0]
        found.append((model, table))
    odd = [
        "y[k] = 1.2*y[k-1] - 0.5*y[k-2] + 0.1",
        "y[k] = 3 + lowpass(2, 5)",
        "y = 3",
        "y[k] = -(-u[k]) - -v[k-50]**2 + (-2)**3*(-u[k])**4 - (u[k] - v[k])/(-v[k-1]*u[k])",
        "y[k] = 0.5*y[k-3] + lowpass(ramp(resonance(u[k-1], 4, 9)), 8)*resonance(u[k-1], 4, 9)",
        "y[k] = 1e4*tanh(1e-7*u[k]) + 0.001*tanh(900*(v[k] - 1))",
    ]
    return [*found, *((Model.parse(text), oracle.random_table(ROWS)) for text in odd), awkward()]


UNDEFINED = [
    "y[k] = sqrt(u[k])",
    "y[k] = abs(log(u[k]))",
    "y[k] = abs(u[k]**0.3)",
    "y[k] = min(sqrt(u[k]), 9)",
    "y[k] = max(0, sqrt(u[k]))",
    "y[k] = 0.5*y[k-1] + tanh(sqrt(u[k]))",
    "y[k] = tanh(lowpass(sqrt(u[k]), 3))",
]
"""Equations that have no value where u is negative, however a language would hide that."""


def with_holes(table):
    """`table` with outputs missing from the warm-ups, and inputs missing in three places."""
    table = table.copy()
    table.iloc[[0, 1, 3, 21, 22], -1] = np.nan
    table.iloc[[15, 19, 20, 32], :-1] = np.nan
    table.iloc[33:, -1] = np.nan
    return table


def step_table(rows, **columns):
    return pd.DataFrame({"u": np.minimum(np.arange(rows), 1.0), "y": 0.0, **columns})


GROWING = {
    "y[k] = 1.3*y[k-1] + u[k]": False,
    "y[k] = 1.5 - y[k-1]**3 + u[k]": False,
    "y[k] = y[k-1] + u[k]": True,
    "y[k] = 2*y[k-1] - y[k-2] + u[k]": True,
    "y[k] = 1e6*tanh(2e-6*y[k-1]) + u[k]": True,
}
"""Whether each equation's answer to 200 rows of a step is a result, rather than a divergence."""


def assert_close(found, expected):
    """Equal within 1e-9 of the output's range, and missing on the same rows."""
    expected = np.asarray(expected)
    spread = np.nanmax(expected) - np.nanmin(expected)
    slack = 1e-9 * spread + 1e-14 * np.nanmax(np.abs(expected))  # a constant has no range
    np.testing.assert_allclose(found, expected, rtol=0, atol=slack)
