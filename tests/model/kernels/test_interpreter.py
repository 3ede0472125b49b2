from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import oracle
from workbench import Model
from workbench.model import simulation
from workbench.model.lowering import lower
from workbench.model.primitives import OPERATIONS

COLUMNS = {"u": 0, "v": 1}


def program_of(terms):
    return lower(replace(Model.of("y", terms), ranges=dict.fromkeys("uvy", (0.5, 1.5)))).program(
        COLUMNS
    )


def records_of(tables, warmup):
    signals = np.ascontiguousarray(pd.concat(tables).to_numpy().T)
    records = simulation.warmed(signals, np.cumsum([0, *map(len, tables)]), warmup)
    return records._replace(initial=np.nan_to_num(records.initial, nan=0.7))


def run(program, records):
    return simulation.run(program, records, records.initial)[0]


def assert_equals_oracle(model, tables, warmup):
    records = records_of(tables, warmup)
    expected = map(oracle.run, [model] * 9, tables, [warmup] * 9, records.initial[:, 0])
    found = run(program_of(model.terms), records)
    np.testing.assert_allclose(found, np.concatenate(list(expected)), rtol=1e-9, atol=1e-11)


def test_the_oracle_knows_every_operation():
    assert {*oracle.FUNCTIONS, *oracle.FILTERS} == set(OPERATIONS)


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_runs_like_its_twin(name):
    for seed in range(4):
        model = oracle.random_model(seed, root=name)
        assert_equals_oracle(model, [oracle.random_table(40, seed) - 1.0], 3)


@given(oracle.models(), st.sampled_from([0, 1, 5, 256, 300]))
def test_random_models_run_like_their_twins_over_blocks_and_segments(model, warmup):
    tables = [oracle.random_table(rows, rows) for rows in (530, 1, 256, 4)]
    assert_equals_oracle(model, tables, warmup)


def test_lags_may_be_longer_than_a_block():
    model = Model.parse("y[k] = 0.3*y[k-300] + 0.2*y[k-1] + u[k-270] + lowpass(v[k-600], 4)")
    assert_equals_oracle(model, [oracle.random_table(900), oracle.random_table(100, 1)], 280)


@given(oracle.trees())
def test_any_tree_is_undefined_exactly_where_its_twin_is(tree):
    table = oracle.random_table(30) - 1.0
    found = simulation.evaluate(program_of([tree]), records_of([table], 0))
    np.testing.assert_allclose(found, oracle.column(tree, table), rtol=1e-7, atol=1e-9)


def test_tanh_is_exact_to_rounding_everywhere():
    x = np.concatenate([np.geomspace(1e-300, 1e3, 2000), np.linspace(0, 21, 2000), [0, np.inf]])
    table = pd.DataFrame({"u": [*x, *-x, np.nan], "v": 0.0, "y": 0.0})
    found = run(program_of(Model.parse("y = tanh(u)").terms), records_of([table], 0))
    np.testing.assert_allclose(found, np.tanh(table.u), rtol=2e-15)
