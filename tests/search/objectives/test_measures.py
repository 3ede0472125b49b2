"""The papers' objectives against plain NumPy and the papers' tables."""

from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from tests import oracle
from workbench.model.expression.nodes import Number, Signal, call
from workbench.papers.cases import wiener
from workbench.search.objectives import OBJECTIVES, from_dict, k_step

ROUGH = "y[k] = 0.1 + 0.5*y[k-1] + 0.7*u[k-2] - 0.2*tanh(0.9*v[k-1]*y[k-2])"
WARMUP, ROWS, TERMS, FITTED = 5, 295, 4, 5


def correlations(e, table):
    """The five tests at lags 0 to 20, from residuals that are NaN where they are not scored."""

    def standard(x):
        return np.nan_to_num((x - np.nanmean(x)) / np.nanstd(x))

    def lagged(a, b, lags=range(21)):
        return np.array([a[lag:] @ b[: len(b) - lag] / ROWS for lag in lags])

    inputs = [standard(table[name].to_numpy()) for name in "uv"]
    scaled = np.nan_to_num(e / np.sqrt(np.nanmean(e**2)))
    return {
        "ee": lagged(standard(e), standard(e), range(1, 21)),
        "ue": [lagged(standard(e), u) for u in inputs],
        "eeu": [lagged(scaled, scaled * u, range(1, 22)) for u in inputs],
        "u2e": [lagged(standard(e), standard(u**2)) for u in inputs],
        "u2e2": [lagged(standard(e**2), standard(u**2)) for u in inputs],
    }


@pytest.fixture(scope="module")
def expected(plant):
    model, table = wb.Model.parse(ROUGH), plant.frame
    y = np.where(np.arange(len(table)) < WARMUP, np.nan, table["y"])
    free, one_step = (y - oracle.run(model, table, warmup) for warmup in (WARMUP, len(table)))
    ltpe, variance = np.nanmean(free**2), np.nanmean(one_step**2)
    shares = {
        f"correlation_{test}": np.maximum(np.abs(values) - 1.96 / ROWS**0.5, 0).sum()
        for test, values in correlations(free, table).items()
    }
    return shares | {
        "rmse": ltpe**0.5,
        "scaled_rmse": ltpe**0.5 / np.ptp(table["y"]),
        "absolute_error": np.nanmean(np.abs(free)),
        "ltpe": ltpe,
        "variance": variance,
        "size": 18,
        "length": len("y" + "q1(u1)" + "tanh(0.9*u2*q1(y))"),
        "terms": TERMS,
        "degree": np.inf,
        "lag": 2,
        "inputs": 2,
        "aic": ROWS * np.log(ltpe) + 2 * FITTED,
        "fpe": ROWS * np.log(ltpe * (ROWS + FITTED) / (ROWS - FITTED)),
        "bic": ROWS * np.log(ltpe) + FITTED * np.log(ROWS),
        "mdl": 0.5 * ROWS * np.log(ltpe) + 0.5 * FITTED * np.log(ROWS),
        "ic": np.log(variance) + 4 * TERMS / ROWS,
        "acf": np.abs(correlations(one_step, table)["ee"]).max(),
        "ccf": np.abs(correlations(one_step, table)["ue"]).max(),
        "correlation": sum(shares.values()),
    }


@pytest.mark.parametrize("name", [name for name in OBJECTIVES if name != "stability"])
def test_each_objective_equals_its_definition(name, score, expected):
    assert score(name, ROUGH) == pytest.approx(expected[name], rel=1e-9)


@pytest.mark.parametrize("horizon", [1, 4])
def test_k_step_error_restarts_a_free_run_for_every_row(horizon, score, plant):
    u, v, y = plant.signals
    errors = []
    for row in range(WARMUP, len(y)):
        past = list(y[: max(row + 1 - horizon, WARMUP)])
        for k in range(len(past), row + 1):
            bend = np.tanh(0.9 * v[k - 1] * past[-2])
            past.append(0.1 + 0.5 * past[-1] + 0.7 * u[k - 2] - 0.2 * bend)
        errors.append(y[row] - past[-1])
    assert score(k_step(horizon), ROUGH) == pytest.approx(np.sqrt(np.mean(np.square(errors))))


@pytest.mark.parametrize(
    ("name", "published"),
    {
        "MOGP1": (6, 2, 1),
        "MOGP2": (6, 2, 2),
        "MOGP3": (7, 2, 2),
        "MOGP4": (7, 2, 2),
        "stepwise": (7, 2, 2),
        "orthogonal": (7, 2, 2),
    }.items(),
)
def test_terms_degree_and_lag_are_those_of_the_papers_table_2(name, published, score):
    products = [["0.1", *(f"{s}[k-{lag}]" for s, lag in each)] for each in wiener.STRUCTURES[name]]
    equation = "y[k] = " + " + ".join(map("*".join, products))
    assert tuple(score(each, equation) for each in ("terms", "degree", "lag")) == published


@pytest.mark.parametrize(
    ("terms", "variance", "published"),
    [
        (12, 1.7872e-3, -6.2311),
        (12, 1.7879e-3, -6.2307),
        (10, 1.9200e-3, -6.1754),
        (11, 2.1249e-3, -6.0660),
        (12, 2.1590e-3, -6.0419),
        (8, 2.6540e-3, -5.86768),
        (9, 2.6653e-3, -5.8555),
        (9, 2.7951e-3, -5.80792),
        (8, 2.8240e-3, -5.80560),
    ],
)
def test_ic_reproduces_the_papers_table_4(terms, variance, published):
    model = wb.Model.parse("y[k] = " + " + ".join(f"2*u[k-{i + 1}]" for i in range(terms)))
    problem = SimpleNamespace(count=500, round_off=0.0)
    trial = SimpleNamespace(model=model, variance=variance, problem=problem)
    assert OBJECTIVES["ic"].score(trial) == pytest.approx(published, abs=2.5e-4)


@pytest.mark.parametrize(
    ("right", "degree"),
    [
        ("3", 0),
        ("lowpass(u[k], 4)/2 - y[k-1]", 1),
        ("exp(2)*(u[k] + 1)**2*v[k]**3", 5),
        ("u[k]**4", 4),
        ("u[k]**1.5", np.inf),
        ("u[k]/v[k]", np.inf),
        ("2**u[k]", np.inf),
        ("max(0, u[k])", np.inf),
    ],
)
def test_only_a_polynomial_has_a_finite_degree(right, degree, score):
    assert score("degree", f"y[k] = {right}") == degree


def test_length_counts_stored_genes_as_the_thesis_writes_them(score):
    shifted = call("q3", call("q2", Signal("v", 1)))
    genes = (shifted, call("mul", call("add", Signal("y", 1), Number(-0.48481)), shifted))
    assert score("length", ROUGH, genes) == len("q3(q2(u2))" + "(y-0.4848)*q3(q2(u2))")


@pytest.mark.parametrize("name", ["rmse", "ltpe", "aic", "fpe", "correlation", "correlation_ue"])
def test_a_model_that_diverges_scores_infinity(name, score):
    assert score(name, "y[k] = 2 + y[k-1]**2") == np.inf


def test_every_objective_describes_itself_and_survives_saving():
    for objective in [*OBJECTIVES.values(), k_step(3)]:
        assert objective.label
        assert objective.meaning.endswith(".")
        assert from_dict(objective.to_dict()) == objective
    assert OBJECTIVES["ltpe"].axis_label("kg/s") == "Long-term prediction error ((kg/s)²)"
    assert OBJECTIVES["rmse"].axis_label() == "Free-run RMSE"
    following = {name for name, each in OBJECTIVES.items() if each.follows_error}
    assert following == {"rmse", "absolute_error", "scaled_rmse", "ltpe"}


def test_every_objective_scores_steady_state_data():
    table = oracle.random_table(60).assign(y=lambda table: table.u**2 + table.v)
    search = wb.Search(wb.Dataset(table, ["u", "v"], "y", dynamic=False), list(OBJECTIVES))
    scores = search.add("y = 1.9*u + 1.1*v - 1", refit=False).front.to_frame().iloc[0]
    assert np.isfinite(scores.drop("equation").astype(float)).all()
    assert scores["variance"] == pytest.approx(scores["ltpe"])
    assert (scores["lag"], scores["stability"], scores["acf"]) == (0, 0, 0)


def test_objectives_come_and_go_in_the_middle_of_a_run(plant, score):
    search = wb.Search(plant, max_lag=5, seed=0, method=wb.method(population=24)).run(2)
    search.set_objectives(["rmse", "correlation"], monitor=[k_step(3)]).run(1)
    frame = search.archive.to_frame()
    assert list(frame) == ["rmse", "correlation", "k_step(3)", "equation"]
    for objective, name in (("correlation", "correlation"), (k_step(3), "k_step(3)")):
        assert list(frame[name]) == pytest.approx([score(objective, m) for m in search.archive])
    assert list(search.set_objectives(["bic"]).run(1).front.to_frame()) == ["bic", "equation"]
