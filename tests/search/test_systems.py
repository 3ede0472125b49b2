"""A written system in a search, and the one warm-up that everything uses."""

import numpy as np
import pytest
from workbench.objectives import dead_time, gain, k_step

import workbench as wb
from tests.fitting.test_refitting import dataset, logged
from tests.model.systems import SYSTEMS
from tests.search.plant import plant_table

HEATERS = SYSTEMS["heaters"]


@pytest.fixture(scope="module")
def data():
    return dataset(HEATERS, logged(HEATERS, 300, 0, H1=80, T1=25, T2=50))


def test_every_objective_scores_a_system(data, tmp_path):
    own = [k_step(4), gain("Q1", high=0), dead_time("Q2", low=2)]
    search = wb.Search(
        data.only("T1"), monitor=[*(wb.OBJECTIVES.keys() - {"rmse", "size"}), *own], seed=0
    )
    model = search.add(HEATERS, refit=False).archive[0]
    scores = search.archive.to_frame().iloc[0]
    rates = np.array([[-0.03, 0.01], [0.01, -0.03]])
    assert scores["rmse"] == pytest.approx(model.rmse(data))
    assert scores["k_step(4)"] == pytest.approx(model.rmse(data, horizon=4))
    assert scores["gain(Q1)"] == pytest.approx(-np.linalg.solve(rates, [0.6, 0])[0])
    assert scores["stability"] == pytest.approx(np.exp(-0.02 * 3))
    assert (scores["dead_time(Q2)"], scores["inputs"], scores["degree"]) == (2, 2, 1)

    search.run(2).save(tmp_path / "search.json")
    again = wb.load(tmp_path / "search.json").run(1)
    assert again.best() == again.replay().best()
    assert model in again.archive
    assert model not in again.population


def test_the_front_the_text_and_the_file_all_give_one_error(tmp_path):
    table = plant_table(200)[20:]
    search = (
        wb.Search(wb.Dataset(table, output="y"), seed=1).add("y[k] = 1*lowpass(u[k-1], 3)").run(3)
    )
    for model, (error, _) in zip(search.archive, search.archive.scores, strict=True):
        model.save(tmp_path / "model.json")
        for twin in (model, wb.Model.parse(model.equation()), wb.load(tmp_path / "model.json")):
            errors = (table.y - twin.simulate(table))[search.problem.warmup :]
            assert np.sqrt(np.mean(errors**2)) == pytest.approx(error, rel=1e-7)
            assert (twin.parameters, twin.rmse(table)) == (
                model.parameters,
                pytest.approx(error, rel=1e-7),
            )
        assert wb.Model.parse(model.equation()) == model
