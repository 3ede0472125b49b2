"""Each method's fit, against plain NumPy on the [0, 1] scale."""

from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.signal import lfilter

import workbench as wb
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import ONE, Call, Number, Signal, call, total
from workbench.papers import methods as published
from workbench.papers.methods.monomials import expanded
from workbench.papers.methods.unscaling import scales_of, unscaled

U, Y = Signal("u", 1), Signal("y", 1)
PROTECTED = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: a / (b + 1e-6),
    "pow": lambda a, b: (np.abs(a) + 1e-6) ** b,
    "log": lambda a: np.log(np.abs(a) + 1e-6),
    "sqrt": lambda a: np.sqrt(np.abs(a)),
    "square": np.square,
    "cube": lambda a: a**3,
    "exp": np.exp,
    "tanh": np.tanh,
}


def record(rows=300, seed=0):
    u = np.random.default_rng(seed).uniform(20, 30, rows)
    return pd.DataFrame({"u": u, "y": 100 + lfilter([0, 0.5], [1, -0.7], np.sqrt(u - 19) - 2)})


def problem_of(table, dynamic=True, max_lag=8):
    return Problem(wb.Dataset(table, inputs=["u"], output="y", dynamic=dynamic), max_lag)


def fit(problem, genes, name="mbf-gp", **settings):
    return wb.method(name, **settings).breeder(problem, 0).fitted(tuple(genes))


def unit(table):
    return {name: ((x - x.min()) / np.ptp(x)).to_numpy() for name, x in table.items()}


def value(gene, columns, rows):
    if isinstance(gene, Number):
        return np.full(np.shape(rows), gene.value)
    if isinstance(gene, Signal):
        return columns[gene.name][rows - gene.lag]
    if gene.name[0] == "q":
        return value(gene.args[0], columns, rows - int(gene.name[1]))
    return PROTECTED[gene.name](*(value(arg, columns, rows) for arg in gene.args))


def in_units(scaled, table):
    return table.y.min() + np.ptp(table.y) * scaled


TABLE = record()
PROBLEM = problem_of(TABLE)


@given(st.integers(0, 10**6), st.booleans())
def test_a_gene_in_the_users_units_has_its_value_on_the_unit_scale(seed, fixed):
    alphabet = published.Alphabet(list(PROTECTED), (U, Y), ("q0", "q1", "q2", "q3"), 3.0, fixed)
    gene = call("q2", published.random_tree(alphabet, Random(seed), 4))
    with np.errstate(all="ignore"):
        expected = value(gene, unit(TABLE), np.arange(8, 300))
        found = PROBLEM.column(unscaled(gene, scales_of(PROBLEM)).whole())[8:]
    assume(np.abs(expected).max() < 1e30)
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("dynamic", [True, False])
def test_recursive_and_batch_least_squares_agree_on_fixed_regressors(dynamic):
    u = Signal("u", int(dynamic))
    genes = [u, call("sqrt", u), call("exp", call("q3" if dynamic else "square", u))]
    columns, rows = unit(TABLE), np.arange(8 * dynamic, 300)
    regressors = np.column_stack([value(gene, columns, rows) for gene in [ONE, *genes]])
    expected = regressors @ np.linalg.lstsq(regressors, columns["y"][rows])[0]
    model = fit(problem_of(TABLE, dynamic), genes, covariance=1e12).model
    assert model.simulate(TABLE).to_numpy()[rows] == pytest.approx(in_units(expected, TABLE), 1e-10)


def test_the_recursion_feeds_back_its_own_predictions_across_segments_and_missing_outputs():
    parts = [record(300), record(40, seed=1)]
    parts[0].loc[[3, 100, 256], "y"] = np.nan
    genes = [call("sqrt", U), call("q1", Y), call("mul", Y, call("q2", U))]
    table = pd.concat(parts, ignore_index=True)
    columns = {
        name: ((x - x.min()) / (x.max() - x.min())).to_numpy(copy=True) for name, x in table.items()
    }
    weights, covariance = np.zeros(4), 1e6 * np.eye(4)
    for k in [3, *range(8, 300), *range(308, 340)]:
        phi = np.array([value(gene, columns, np.array(k)) for gene in [ONE, *genes]])
        if not np.isnan(columns["y"][k]):  # the thesis's equations
            spread = covariance @ phi
            covariance -= np.outer(spread, spread) / (1 + phi @ spread)
            weights += covariance @ phi * (columns["y"][k] - phi @ weights)
        columns["y"][k] = phi @ weights
    rows, measured = (
        np.arange(308, 340),
        columns | {"y": ((table.y - table.y.min()) / (table.y.max() - table.y.min())).to_numpy()},
    )
    expected = weights @ [value(gene, measured, rows) for gene in [ONE, *genes]]
    found = fit(problem_of(parts), genes).model.predict(parts[1]).to_numpy()[8:]
    assert (found - table.y.min()) / (table.y.max() - table.y.min()) == pytest.approx(
        expected, abs=1e-6
    )


def test_standard_gp_tunes_the_constants_in_its_gene():
    u = np.linspace(20, 30, 50)
    table = pd.DataFrame({"u": u, "y": 7 + 3 * ((u - 20) / 10) ** 2.5})
    gene = call("mul", Number(4.0), call("pow", Signal("u"), Number(1.0)))
    child = fit(problem_of(table, dynamic=False), [gene], "standard-gp")
    scale, power = child.genes[0].args
    assert (scale.value, power.args[1].value) == pytest.approx((1.0, 2.5), rel=1e-4)
    assert child.model.rmse(table) < 1e-5


@pytest.mark.parametrize("name", ["mbf-gp", "standard-gp"])
def test_a_child_over_a_cap_is_refused(name):
    assert fit(PROBLEM, [call("q3", call("q3", call("q1", U)))], name).model.max_lag == 8
    assert fit(PROBLEM, [call("q3", call("q3", call("q2", U)))], name) is None
    assert fit(PROBLEM, [total([call("q1", U)] * 3)], name, max_length=20)  # q1(u1)+q1(u1)+q1(u1)
    assert fit(PROBLEM, [total([call("q1", U)] * 4)], name, max_length=20) is None
    assert fit(PROBLEM, [total([Y] * 120)], name) is None  # too deep to be saved and loaded


@pytest.mark.parametrize("name", ["mbf-gp", "standard-gp"])
def test_a_child_that_overflows_is_marked_as_diverged(name):
    gene = U
    for _ in range(5):
        gene = call("exp", gene)
    with np.errstate(all="ignore"):
        assert fit(PROBLEM, [gene], name).diverged
    assert not fit(PROBLEM, [U], name).diverged


def test_the_papers_example_tree_multiplies_out_to_its_monomials():
    y2 = Signal("y", 2)
    tree = Call("add", (total([ONE, U]), call("mul", total([Y, y2]), total([ONE, Y]))))
    assert expanded(tree, 6) == {(), (U,), (Y,), (y2,), (Y, Y), (Y, y2)}
    assert expanded(tree, 5) is None


def test_extended_least_squares_recovers_a_narmax_process_where_plain_least_squares_is_biased():
    rng = np.random.default_rng(0)
    u, e = rng.uniform(-1, 1, 20_000), rng.normal(0, 0.3, 20_000)
    y = lfilter([0, 1], [1, -0.5], u + 0.4 * u**2) + lfilter([1, 0.8, 0.3], [1, -0.5], e)
    problem, genes = problem_of(pd.DataFrame({"u": u, "y": y})), [total([U, Y, call("mul", U, U)])]
    plain, extended = (fit(problem, genes, "polynomial", noise_lags=n) for n in (0, 2))
    weights = [term.args[0].value for term in extended.model.terms]
    assert weights == pytest.approx([1.0, 0.5, 0.4], abs=0.015)
    noise = {"e[k-1]": 0.8, "e[k-2]": 0.3, "noise variance": 0.09}
    assert extended.traits.noise == pytest.approx(noise, rel=0.06)
    assert plain.model.terms[1].args[0].value > 0.6
