import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracle
from workbench import Model
from workbench.model.expression.nodes import total, walk
from workbench.model.expression.simplifying import simplify, simplify_terms

TABLE = oracle.random_table(12) * 2 - 1.7


def assert_same_values(short, tree):
    """Rows count where every part of `tree` is finite, since 0*log(-1) may become 0."""
    parts = np.array([oracle.column(node, TABLE) for _, node in walk(tree)])
    rows = (np.abs(parts) < 1e6).all(axis=0)
    found = oracle.column(short, TABLE)[rows]
    np.testing.assert_allclose(found, parts[-1, rows], rtol=1e-7, atol=1e-7)


@settings(max_examples=200)
@given(st.lists(oracle.trees(), min_size=1, max_size=3))
def test_simplifying_keeps_the_values(terms):
    assert_same_values(simplify(total(terms)), total(terms))
    assert_same_values(total(simplify_terms(terms)), total(terms))


@given(oracle.models())
def test_a_simplified_model_simulates_alike(model):
    table, short = oracle.random_table(40), Model.of("y", simplify_terms(model.terms))
    table["y"] = oracle.simulate(model, table, 0, initial=1.0)
    np.testing.assert_allclose(
        oracle.simulate(short, table, 0, initial=1.0), table.y, rtol=1e-9, atol=1e-11
    )


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("u[k] + 2*u[k] + 1 + 2", "3 + 3*u[k]"),
        ("u[k] - u[k]", "0"),
        ("v[k]*2*u[k]*u[k]/4", "0.5*u[k]**2*v[k]"),
        ("3*(u[k] - 2*v[k])", "3*u[k] - 6*v[k]"),
        ("tanh(2*u[k] + 4)", "tanh(2*(u[k] + 2))"),
        ("abs(-3*u[k]**2)", "3*u[k]**2"),
        ("sqrt(-4*u[k])", "sqrt(-4*u[k])"),
        ("lowpass(2*u[k] + 6, 5)", "6 + 2*lowpass(u[k], 5)"),
    ],
)
def test_weights_come_to_the_front_and_like_terms_merge(text, short):
    terms = simplify_terms(Model.parse(f"y[k] = {text}").terms)
    assert Model.of("y", terms).equation() == f"y[k] = {short}"
