import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import workbench as wb
from tests.luck import for_most_seeds
from workbench import SymbolicRegressor

X = np.random.default_rng(0).uniform(1, 3, (80, 3))
Y = 2 * X[:, 0] * X[:, 1] + 1


def quick(**settings):
    return SymbolicRegressor(**{"generations": 3, "random_state": 0} | settings)


@parametrize_with_checks([SymbolicRegressor(generations=1)])
def test_it_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_scikit_learn_loads_only_when_the_estimator_is_asked_for():
    script = "import sys, workbench; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@for_most_seeds
def test_it_generalises_in_a_cross_validated_pipeline(seed):
    scores = cross_val_score(make_pipeline(StandardScaler(), quick(random_state=seed)), X, Y, cv=3)
    assert scores.min() > 0.999


@for_most_seeds
def test_the_names_and_units_of_a_frame_reach_the_equation(seed):
    table = pd.DataFrame(X, columns=["FIC-101.PV", "y", "lambda"])
    table.attrs["units"] = {"FIC-101.PV": "kg/h"}
    fitted = quick(random_state=seed).fit(table, pd.Series(Y, name="Temp °C"))
    parsed = wb.Model.parse(fitted.equation_)
    assert parsed.output == "Temp °C"
    assert {"FIC-101.PV", "y"} <= set(parsed.inputs)
    np.testing.assert_allclose(parsed.predict(table), fitted.predict(table))
    assert "kg/h" in fitted.model_.export("c")
    assert quick().fit(table, Y).model_.output == "y_"


def test_a_seed_repeats_on_any_number_of_threads_and_survives_pickling():
    noisy = Y + np.sin(9 * X[:, 2])
    one, two = (quick(n_jobs=jobs).fit(X, noisy) for jobs in (1, 2))
    copy = pickle.loads(pickle.dumps(two))
    assert one.equation_ == copy.equation_
    assert one.predict(X).tolist() == copy.predict(X).tolist()


@for_most_seeds
def test_max_size_overrules_a_goal_on_the_error(seed):
    goals = [wb.Goal("rmse", 1e-6, priority=3)]
    fitted = quick(max_size=5, goals=goals, random_state=seed).fit(X, Y)
    assert 1 < fitted.model_.size <= 5


@for_most_seeds
def test_a_deadline_alone_ends_the_search(seed):
    assert SymbolicRegressor(seconds=0, random_state=seed).fit(X, Y).score(X, Y) > 0.9


def test_data_with_nothing_to_search_for_gives_the_mean():
    assert quick().fit(X, np.full(80, 7)).predict(X[:2]).tolist() == [7, 7]
    assert quick().fit(np.ones((80, 2)), Y).predict([[1, 1]]) == pytest.approx(Y.mean())
    with pytest.warns(UserWarning, match="3 rows are too few"):
        assert quick().fit(X[:3], [1, 2, 6]).predict(X[:1]).tolist() == [3]


@pytest.mark.parametrize("setting", [{"generations": 0}, {"seconds": -1}, {"max_size": 0.5}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        quick(**setting).fit(X, Y)


def test_an_interrupt_is_not_taken_for_a_finished_fit(monkeypatch):
    def interrupted(search, *_, **__):
        search.interrupted = True

    monkeypatch.setattr(wb.Search, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        quick().fit(X, Y)
