import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests import oracle
from tests.model.expression.test_printing import NAMES
from workbench import Model
from workbench.model.expression.printing import quote

MODEL = Model.parse("y[k] = 0.5*y[k-2] + 0.2*u[k-3]**2 + lowpass(v[k], 4)")
TABLE = oracle.random_table(40)


def stamped(table, period="10s"):
    return table.set_axis(pd.date_range("2024-01-01", periods=len(table), freq=period))


@pytest.mark.parametrize("junk", [np.nan, 1e9, np.inf, "Bad"])
def test_no_output_after_the_warm_up_is_read(junk):
    spoilt = TABLE.assign(y=[*TABLE.y[:5], *[junk] * 35])
    assert MODEL.simulate(spoilt, 5).equals(MODEL.simulate(TABLE, 5))


@pytest.mark.parametrize("warmup", [0, 1, 3, 40, 10**20])
def test_the_result_has_the_tables_index_and_its_warm_up_as_measured(warmup):
    table = TABLE.set_axis(range(500, 100, -10))
    for result in (MODEL.simulate(table, warmup), MODEL.predict(table, 2, warmup)):
        assert result.index.equals(table.index)
        assert result.notna().all()
        assert (result == table.y).tolist() == [row < warmup for row in range(40)]


def test_no_lag_crosses_between_experiments():
    first = TABLE.copy()
    first.iloc[-1] = 1e6
    together = MODEL.simulate([first, TABLE])
    assert together[0].equals(MODEL.simulate(first))
    assert together[1].equals(MODEL.simulate(TABLE))


def test_no_lag_crosses_a_gap_in_the_time_stamps():
    before, after = stamped(TABLE)[:20], stamped(TABLE)[25:]
    for run in (MODEL.simulate, lambda table: MODEL.predict(table, 4)):
        assert run(pd.concat([before, after])).equals(pd.concat([run(before), run(after)]))


def test_columns_are_matched_by_name():
    shuffled = TABLE[["y", "v", "u"]].assign(other="text")
    assert MODEL.simulate(shuffled).equals(MODEL.simulate(TABLE))
    assert MODEL.simulate(wb.Dataset(TABLE, ["v", "u"], "y")).equals(MODEL.simulate(TABLE))
    for lacking in (TABLE.drop(columns="v"), wb.Dataset(TABLE, ["u"], "y")):
        with pytest.raises(ValueError, match="'v'"):
            MODEL.simulate(lacking)


@pytest.mark.parametrize("name", NAMES)
def test_any_column_name_works(name):
    model = Model.parse(MODEL.equation().replace("u[", f"{quote(name)}["))
    assert model.simulate(TABLE.rename(columns={"u": name})).equals(MODEL.simulate(TABLE))


def test_integer_and_boolean_inputs_are_numbers():
    table = pd.DataFrame({"x1": [1, 2], "x10": [True, False]})
    assert Model.parse("y = x1/4 + x10").predict(table).tolist() == [1.25, 0.5]


def test_a_time_series_needs_no_inputs():
    table = pd.DataFrame({"y": [8.0, np.nan, np.nan]})
    assert Model.parse("y[k] = 0.5*y[k-1]").simulate(table).tolist() == [8, 4, 2]


def test_a_steady_state_model_reads_no_output():
    model = Model.parse("y = 2*u")
    assert model.simulate(TABLE, 5).tolist() == model.predict(TABLE).tolist() == [*2 * TABLE.u]


def test_an_empty_table_gives_an_empty_result():
    assert MODEL.simulate(TABLE[:0]).empty
    assert MODEL.predict(TABLE[:0], 3).empty


def test_errors_leave_out_the_warm_up_and_missing_outputs():
    model = Model.parse("y[k] = 0.5*y[k-1] + 0.2*u[k-3]**2")
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index % 4 == 3))
    errors = (table.y - oracle.simulate(model, table, 6))[6:]
    assert model.rmse(table, 6) == pytest.approx(np.sqrt(np.mean(errors**2)))
    errors = (table.y - oracle.run(model, table, 40))[6:]
    assert model.rmse(table, 6, horizon=1) == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("horizon", [None, 3])
def test_a_segment_with_no_output_is_not_scored(horizon):
    integrator = Model.parse("y[k] = y[k-1] + u[k]")
    tables = [TABLE.assign(y=np.nan), TABLE]
    assert integrator.rmse(tables, 1, horizon) == pytest.approx(integrator.rmse(TABLE, 1, horizon))


def test_data_at_another_period_is_refused():
    model = Model.parse(MODEL.equation(), period=10)
    assert model.simulate(stamped(TABLE)).tolist() == model.simulate(TABLE).tolist()
    with pytest.raises(ValueError, match=r"every 10 s.*every 60 s"):
        model.simulate(stamped(TABLE, "1min"))


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: MODEL.simulate(TABLE, -1), "warmup"),
        (lambda: MODEL.simulate(TABLE, 2.5), "warmup"),
        (lambda: MODEL.predict(TABLE, 0), "horizon"),
        (lambda: MODEL.simulate(TABLE.to_numpy()), "DataFrame"),
        (lambda: MODEL.simulate(TABLE.assign(u=np.inf)), "'u'"),
        (lambda: MODEL.rmse(TABLE, 40), "No measured 'y'"),
        (lambda: MODEL.rmse(TABLE[:0]), "No measured 'y'"),
        (lambda: MODEL.rmse(wb.Dataset(TABLE, output="y", dynamic=False)), "steady states"),
        (lambda: Model.parse("y[k] = u[k]", period=0), "period"),
    ],
)
def test_bad_arguments_are_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


def test_a_used_model_can_be_copied_and_sent_to_another_process():
    model = wb.refit(MODEL, wb.Dataset(TABLE, output="y"))
    result = model.simulate(TABLE)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert (twin, twin.origin, hash(twin)) == (model, model.origin, hash(model))
        assert twin.simulate(TABLE).equals(result)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1e200, 1e-200, 0.0])
def test_the_rmse_of_residuals_of_any_size_is_exact(size):
    table = pd.DataFrame({"u": [size, -7 * size], "y": 0.0})
    assert Model.parse("y = u").rmse(table) == pytest.approx(5 * size, rel=1e-12, abs=0)


@pytest.mark.parametrize("rows", [0, 1])
def test_a_likelihood_needs_something_to_score(rows):
    with pytest.raises(ValueError, match="none is scored"):
        Model.parse("d(y)/dt = u - y").log_likelihood(TABLE[:rows])


@pytest.mark.parametrize("text", ["y = u", "y = u; z = 2*u"])
def test_a_result_carries_the_notes_on_its_data(text):
    tables = [pd.DataFrame({"u": [1.0, 2.0]}), pd.DataFrame({"u": [1.0, np.nan]}, [7, 9])]
    (note,) = Model.parse(text).simulate(tables).attrs["notes"]
    assert note == "A row lacks an input and is left out (once, at row (1, 9))."
