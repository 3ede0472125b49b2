"""Bred structures beside a plain NumPy reading of them: as written in the user's units."""

from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import workbench as wb
from workbench.fitting.problem import Problem
from workbench.model.kernels.least_squares import Effort
from workbench.search.methods.states import tidying
from workbench.search.methods.states.benches import Benches, coarser
from workbench.search.methods.states.draws import Context
from workbench.search.methods.states.equations import Writer
from workbench.search.methods.states.founding import Clues, founder
from workbench.search.methods.states.moves import drafts
from workbench.search.methods.states.shapes import SHAPES
from workbench.search.methods.states.structure import Source, Structure
from workbench.search.methods.states.units import Change, in_units

ROWS, PERIOD = 120, 2.5
RNG = np.random.default_rng(0)
U = np.repeat(RNG.uniform(-1, 1, (2, ROWS // 8)), 8, axis=1)
Y = np.tanh(lfilter([0, 0.05], [1, -1.5, 0.56], U[0] + 0.5 * U[1] ** 2))
# The inputs' names are those that hidden states would otherwise get.
TABLE = pd.DataFrame({"t": PERIOD * np.arange(ROWS), "x1": 300 + 4 * U[0], "z1": 0.01 * U[1]})
DATA = wb.Dataset(TABLE.assign(y=50 + 3 * Y), ["x1", "z1"], "y", time="t")
PROBLEM = Problem(DATA, max_lag=5)
BENCHES = Benches(PROBLEM)
BENCH = BENCHES.fine._replace(substeps=1)

FORMULAS = {
    "line": lambda z, w: z,
    "root": lambda z, w: np.sqrt(max(z, 0)),
    "hinge": lambda z, w: max(z, 0),
    "fold": lambda z, w: abs(z),
    "square": lambda z, w: z**2,
    "cube": lambda z, w: z**3,
    "drag": lambda z, w: z * abs(z),
    "tanh": lambda z, w: np.tanh(z / w),
    "exp": lambda z, w: np.exp(z / w),
    "sin": lambda z, w: np.sin(z / w),
    "clip": lambda z, w: np.clip(z, 0, w),
    "monod": lambda z, w: z / (w + abs(z)),
}


def oracle(own):
    """The standard score of the output by Runge-Kutta, with row 0 at the start."""
    felt = {}
    for source in own.sources():
        u = BENCH.records.signals[source.column].copy()
        for k in range(1, ROWS if source.play else 0):
            u[k] = np.clip(u[k - 1], u[k] - own.values[source.play], u[k])
        felt[source] = u[(np.arange(ROWS) - round(own.value(source.delay))).clip(0)]

    def total(line, x, k):
        def value(f):
            a, b = (
                felt[v][k] if isinstance(v, Source) else x.get(v, 0) for v in (f.variable, f.other)
            )
            z = f.sign * (a + own.value(f.ratio) * b - own.value(f.centre))
            return FORMULAS[f.shape](z, own.value(f.width))

        return sum(own.weight(t) * np.prod([*map(value, t.factors)]) for t in own.of(line))

    def ahead(x, *steps):
        x = {s: x[s] + sum(time * rates[s] for time, rates in steps) for s in x}
        for state, side, level in own.limits:
            x[state] = (min if side > 0 else max)(x[state], own.values[level])
        return x

    x, outputs = ahead(own.starts), []
    for k in range(ROWS):
        outputs.append(total(-1, x, k))
        slopes = [{s: total(s, x, k) for s in x}]
        for time in (0.5, 0.5, 1):
            at = ahead(x, (time, slopes[-1]))
            slopes.append({s: total(s, at, k) for s in x})
        x = ahead(x, *zip(np.array([1, 2, 2, 1]) / 6, slopes, strict=True))
    return np.array(outputs)


def wandered(seed):
    """A founder after a dozen moves, which need not be improvements, with whole dead times."""
    zeros = {key: -each.offset / each.scale for key, each in BENCHES.measured.items()}
    context = Context({0: 0, 1: 0}, zeros, [*SHAPES][1:], True, 5, 20.0, 1e-3, Random(seed))
    fitted = founder(BENCH, context, [Clues.of(PROBLEM)])
    for _ in range(12):
        if fitted.loss < ROWS and (draft := next(drafts(fitted, context), None)):
            tried = fitted.with_structure(draft).tuned(Effort(2, seeding=True))
            fitted = tried if tried.loss < ROWS else fitted
    own = fitted.structure
    delays = {
        each.delay: float(round(own.values[each.delay])) for each in own.sources() if each.delay
    }
    return own._replace(values=own.values | delays)


@settings(max_examples=30)
@given(st.integers(0, 10_000))
def test_the_written_equations_are_the_bred_ones_in_other_units(seed):
    with np.errstate(all="ignore"):
        own = wandered(seed)
        expected = BENCHES.measured[-1].of(oracle(own))
        nudged = oracle(own._replace(starts={s: x + 1e-9 for s, x in own.starts.items()}))
    assume(own.starts and np.abs(BENCHES.measured[-1].of(nudged) - expected).max() < 1e-6)
    assume(all(e.side * (own.starts[e.state] - own.values[e.level]) < 0 for e in own.limits))
    assert Structure.from_text(own.to_text()) == own

    natural, _ = in_units(own, BENCHES.measured, PERIOD, dict.fromkeys(own.starts, Change()))
    writer = Writer(tidying.exact(natural, {}), DATA.inputs, DATA.outputs, PERIOD)
    model = wb.Model(writer.system().equations, PERIOD, substeps=1)
    for state, name in writer.names.items():
        model = model.with_equation(model.defined[name]._replace(start=natural.starts[state]))
    for each in model.equations:
        if each.name.endswith("_position"):
            start = TABLE[each.name.removesuffix("_position")][0]
            model = model.with_equation(each._replace(start=start))
    assert model.simulate(TABLE, warmup=0).to_numpy() == pytest.approx(expected, abs=1e-4)


def test_every_shape_has_the_degree_and_the_parity_that_it_declares():
    assert FORMULAS.keys() == SHAPES.keys()
    for name, shape in SHAPES.items():
        formula = FORMULAS[name]
        assert formula(1.4, 4) == pytest.approx(2**shape.degree * formula(0.7, 2))
        assert not shape.parity or formula(-0.7, 2) == pytest.approx(shape.parity * formula(0.7, 2))


def test_a_coarser_step_holds_the_mean_input_and_centres_the_output():
    ramp = np.arange(40.0)[None]
    records = BENCH.records._replace(signals=ramp, measured=ramp, segments=np.array([[0, 6, 40]]))
    coarse = coarser(records, 3)
    assert coarse.measured[0].tolist() == list(range(1, 38, 3))
    assert coarse.signals[0].tolist() == list(range(2, 39, 3))
    assert coarse.segments.tolist() == [[0, 2, 13]]
