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
    return model.with_terms(terms)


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
        found.append(fitted(model, followed(model, table)))
    odd = [
        "y[k] = 1.2*y[k-1] - 0.5*y[k-2] + 0.1",
        "y[k] = 3 + lowpass(2, 5)",
        "y = 3",
        "y[k] = -(-u[k]) - -v[k-50]**2 + (-2)**3*(-u[k])**4 - (u[k] - v[k])/(-v[k-1]*u[k])",
        "y[k] = 0.5*y[k-3] + lowpass(ramp(resonance(u[k-1], 4, 9)), 8)*resonance(u[k-1], 4, 9)",
        "y[k] = 1e4*tanh(1e-7*u[k]) + 0.001*tanh(900*(v[k] - 1))",
    ]
    typed = [*((Model.parse(text), oracle.random_table(ROWS)) for text in odd), awkward()]
    return [*found, *((model, followed(model, table)) for model, table in typed)]


def fitted(model, table):
    """The model as if it came from `table`, whose ranges set its prior and noise; and the table."""
    ranges = {name: (table[name].min(), table[name].max()) for name in table}
    return replace(model, ranges=ranges), table


def followed(model, table):
    """`table` with the outputs of a plant like `model`: it was running before, and has noise.

    On outputs that a nonlinear model cannot explain at all, the estimator magnifies round-off.
    """
    before = pd.concat([table[::-1], table], ignore_index=True)
    outputs = pd.DataFrame(model.simulate(before, 1))[len(table) :].reset_index(drop=True)
    noise = np.random.default_rng(0).uniform(-0.01, 0.01, outputs.shape)
    return table.assign(**outputs + noise * outputs.abs().max().to_numpy())


TANKS = """
hidden upper in (0, 2)
param inflow = 0.07, a = 0.05
const b = 0.06
d(upper)/dt = inflow*u - a*sqrt(upper)
d(y)/dt = a*sqrt(upper) - b*sqrt(y)
period 4
"""
HEATERS = """
hidden core
def loss(x, h) = h*x + 0.01*x**2
d(core)/dt = 0.3*(u - core)
d(y)/dt = 0.2*core + 0.05*(z - y) - loss(y, 0.15)
d(z)/dt = 0.1*v + 0.05*(y - z) - loss(z, 0.1)
disturbance y = 0.05 ar (0.9) ma (0.3)
disturbance z = 0.1
noise core = 0.02
"""
SYSTEMS = {
    "tanks": TANKS + "substeps 2",
    "heaters": HEATERS + "substeps 1",
    "stated start": "hidden x = 0.4\nx[k] = 0.7*x[k-1] + 0.3*u[k-1]\ny = x**2 + 0.1*v",
    "coupled": "y[k] = 0.6*y[k-1] + 0.2*z[k-2] + 0.2*u[k]\n"
    "z[k] = 0.5*z[k-1] + 0.4*tanh(y[k]*v[k-1])",
    "mixed": "hidden x\nx[k] = 0.5*x[k-1] + 0.5*lowpass(u[k], 3)\nd(y)/dt = 0.3*(x - y)\n"
    "z = min(y, 1.1)*v\nsubsteps 1",
    "dead times": "d(y)/dt = 0.2*(delay(u, 4.6) - y) - 0.05*delay(y, 5)\nperiod 2; substeps 2",
    "random walk": "y[k] = 0.7*y[k-1] + 0.3*u[k-1]\ndisturbance y = 0.05 ar (1)",
    "offset walk": "y[k] = 0.7*y[k-1] + 0.3*u[k-1]\ndisturbance y = 0.05 ar (1) mean -0.4",
    "integrator": "hidden x\nx[k] = 0.6*x[k-1] + 0.1*u[k]\ny[k] = y[k-1] + 0.1*x[k-1]",
    "limited output": "output y in (0, 1.6)\ny[k] = 0.5*y[k-1] + 0.9*u[k]\nnoise y = 0.1",
    "fitted ranges": "y[k] = 0.4*y[k-2] + 0.6*resonance(u[k-1]*v[k], 5, 12)\n"
    "range u in (0.5, 1.5), v in (0.5, 1.5), y in (0.4, 1.7)\nwarmup 7",
    "static pair": "hidden h\nh = u*v\ny = sqrt(h)\nz = h + y",
    "no state": "y[k] = u[k-2]*v[k]\nz[k] = y[k] + v[k-1]",
}


def system(name, seed=0):
    """One of `SYSTEMS`, or any other text, and a table for it."""
    model = Model.parse(SYSTEMS.get(name, name))
    return model, followed(model, oracle.random_table(ROWS, seed, ["u", "v", *model.outputs]))


def with_gaps(model, table):
    """`table` with every output measured on the first row, and then each on rows of its own."""
    table = table.copy()
    for every, name in enumerate(model.outputs, 2):
        table.loc[(table.index % every == 1) | table.index.isin([2, 3]), name] = np.nan
    return table


def has_rest(model):
    return model != Model.parse(SYSTEMS["integrator"])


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


def assert_close(found, expected, share=1e-9):
    """Equal within a `share` of each output's range, and missing on the same rows."""
    assert np.shape(found) == np.shape(expected)
    for ours, theirs in zip(
        *(np.atleast_2d(np.asarray(x).T) for x in (found, expected)), strict=True
    ):
        spread = np.nanmax(theirs) - np.nanmin(theirs)
        slack = share * spread + 1e-13 * np.nanmax(np.abs(theirs))  # a constant has no range
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=slack)
