import json

import joblib
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench import baselines, cases, studies
from workbench.papers.studies import Evolved, Linear, Split, Trained, running

CASE = cases.load("narendra")
SMALL = wb.method("mbf-gp", population=10)
CONTENDERS = {"GP": Evolved(SMALL, 4), "network": Trained(3, epochs=5), "linear": Linear()}
SPAN = np.ptp(CASE.train.frame["y"])


def run(contenders=CONTENDERS, case=CASE, **options):
    usual = {"runs": 3, "max_lag": 8, "workers": 1, "show_progress": False}
    return studies.run(case, contenders, **usual | options)


def assert_same(one, other):
    for name in ("table", "progress", "fronts", "populations"):
        tables = [
            getattr(each, name).drop(columns="seconds", errors="ignore") for each in (one, other)
        ]
        pd.testing.assert_frame_equal(*tables)


@pytest.fixture(scope="module")
def study():
    return run()


@pytest.fixture
def started(monkeypatch):
    """The (method, seed) of each run that is really made."""
    calls, real = [], running._one_run
    monkeypatch.setattr(running, "_one_run", lambda *a: calls.append(a[-2:]) or real(*a))
    return calls


def test_the_table_has_a_row_for_each_method_and_seed(study):
    rows = list(study.table[["method", "seed"]].itertuples(index=False, name=None))
    assert rows == [(name, s) for name in ("GP", "network") for s in range(3)] + [("linear", 0)]
    assert (study.table["seconds"] > 0).all()


def test_a_runs_model_has_the_lowest_sum_of_errors_in_any_generation(study):
    search = wb.Search(CASE.train, ["scaled_rmse"], method=SMALL, max_lag=8, seed=1)
    members = {model for _ in range(4) for model in search.step().population}
    errors = studies.errors(dict(enumerate(members)), {"a": CASE.train, "b": CASE.validation}, 8)
    row = study.table.iloc[1]
    assert row["train"] + row["validation"] == pytest.approx(errors.sum(axis=1).min() / SPAN)
    assert row["test"] == pytest.approx(wb.Model.parse(row["equation"]).rmse(CASE.test, 8) / SPAN)


def test_a_network_is_scored_on_the_same_rows_as_an_equation(study):
    network = baselines.fit_network(CASE.train, CASE.validation, 3, seed=2, epochs=5)
    residuals = (CASE.test.frame["y"] - network.simulate(CASE.test))[8:]
    assert study.values("network", "test")[2] == pytest.approx(
        np.sqrt(np.mean(residuals**2)) / SPAN
    )


def test_a_study_goes_on_when_a_run_cannot_be_kept(study, monkeypatch, capsys):
    def held(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr("workbench.storage.rename", held)
    assert_same(run(), study)
    assert "could not be kept" in capsys.readouterr().err


def test_the_test_set_never_changes_a_model(study):
    other = run(case=Split("narendra", CASE.train, CASE.validation, cases.load("narendra", 5).test))
    assert other.table["validation"].equals(study.table["validation"])
    assert not (other.table["test"] == study.table["test"]).any()


def test_a_recommended_model_is_the_searchs_own_choice():
    contender = Evolved("default", 1, ["rmse", "size"], recommended=True)
    search = wb.Search(CASE.train, max_lag=8, seed=0).run(1)
    written = run({"own": contender}, runs=1).table["equation"][0]
    assert wb.Model.parse(written).plant() == search.best().plant()


def test_steering_changes_the_goals_part_of_the_way_through():
    method, goals, both = (
        wb.method("mogp", population=10),
        [wb.Goal("length", 20, 2)],
        ["rmse", "length"],
    )
    search = wb.Search(CASE.train, both, method=method, max_lag=8, seed=0)
    search.run(2).prefer(goals).run(2)
    found = run({"steered": Evolved(method, 4, both, steering={0.5: goals})}, runs=1)
    assert found.fronts["equation"].tolist() == [model.plant() for model in search.front]


def test_one_objective_gets_a_front_from_the_monitored_ones():
    found = run({"SOGP": Evolved(SMALL, 2, monitor=["length"])}, runs=1)
    both = ["scaled_rmse", "length"]
    assert len(found.populations) == 10
    assert found.fronts["length"].min() == found.populations["length"].min()
    assert (wb.rank(found.fronts[both]) == 0).all()


@pytest.mark.parametrize("kept", [True, False], ids=["own folder", "default folder"])
def test_an_interrupted_study_resumes(study, started, monkeypatch, tmp_path, kept):
    monkeypatch.setattr(running, "user_state_path", lambda name: tmp_path)
    folder, counted = tmp_path if kept else None, running._one_run

    def interrupted(*arguments):
        if len(started) == 2:
            raise KeyboardInterrupt
        return counted(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(running, "_one_run", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(folder=folder)
    assert_same(run(folder=folder), study)
    assert len(started) == len(set(started)) == 7
    assert len([json.loads(path.read_text()) for path in tmp_path.rglob("*.*")]) == 7 * kept


def test_a_kept_run_serves_only_the_same_data_settings_and_seed(started, tmp_path):
    contender = {"a": Trained(3, epochs=2)}
    run(contender, runs=1, folder=tmp_path)
    run({"renamed": contender["a"]}, runs=1, folder=tmp_path)
    assert len(started) == 1
    for change in [{"seed": 1}, {"max_lag": 9}, {"case": cases.load("narendra", 1)}]:
        run(contender, runs=1, folder=tmp_path, **change)
    run({"a": Trained(4, epochs=2)}, runs=1, folder=tmp_path)
    assert len(started) == 5


def test_processes_give_the_same_tables(study):
    assert_same(run(workers=2), study)


def test_a_dask_cluster_gives_the_same_tables(study):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        assert_same(run(workers=None), study)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 7


def test_progress_is_shown(capsys):
    run({"linear": Linear()}, show_progress=True)
    assert "narendra" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: run({}), "contenders is a dict"),
        (lambda: run({"GP": "mbf-gp"}), "contenders is a dict"),
        (lambda: run(case=CASE.train), "Split"),
        (lambda: run(case="nowhere"), "no case study"),
        (lambda: run(runs=0), "runs must"),
        (lambda: run(workers=0), "workers must"),
        (lambda: run(folder=__file__), "Cannot keep the runs"),
        (
            lambda: run(case=Split("a", CASE.train, CASE.test, cases.load("static").test)),
            "test data",
        ),
        (lambda: Evolved("nothing", 5), "no method"),
        (lambda: Evolved("mogp", 0), "generations must"),
        (lambda: Evolved("mogp", 5, ["cost"]), "not 'cost'"),
        (lambda: Evolved("mogp", 5, goals=[wb.Goal("size", 9)]), "goal for 'size'"),
        (lambda: Evolved("mogp", 5, steering={3: []}), "shares of the run"),
    ],
)
def test_bad_input_is_refused_by_name(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
