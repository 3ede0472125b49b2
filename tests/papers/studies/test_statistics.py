from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench import cases, studies
from workbench.papers.studies import Study, claims, fronts, published


def study_of(errors, progress=()):
    rows = [(name, seed, e, 2 * e) for name, own in errors.items() for seed, e in enumerate(own)]
    table = pd.DataFrame(rows, columns=["method", "seed", "validation", "test"])
    steps = pd.DataFrame(progress, columns=["method", "seed", "flops", "validation"])
    return Study(cases.load("static"), 0, table, steps, steps[:0], steps[:0])


def models_of(*rows):
    return pd.DataFrame(rows, columns=["method", "seed", "x", "y"])


APART = study_of({"MBF-GP": [1, 2, 3, 4, 5], "far": [10, 20, 30, 40, 50], "near": [1.5, 2.5, 9]})


def test_samples_that_do_not_overlap_have_the_exact_p_values():
    assert APART.ks("MBF-GP", "far") == pytest.approx((1 / comb(10, 5), 1, 2 / comb(10, 5)))


def test_claims_hold_in_one_direction_only():
    for claim in (claims.more_accurate, claims.more_consistent, claims.best_model):
        assert claim(APART, "MBF-GP", "far").holds
        assert not claim(APART, "far", "MBF-GP").holds
    verdicts = claims.table(claims.alike(APART, "MBF-GP", other) for other in ("near", "far"))
    assert verdicts["holds"].tolist() == ["yes", "no"]


def test_our_errors_stand_beside_the_published_ones():
    table = published.beside([APART]).loc["static"]
    assert table.loc["MBF-GP"].tolist() == pytest.approx(
        [4.86e-5, 0.0037, 0.0247, 1, 3, 5, 3 / 0.0037, 6, 10]
    )
    assert table.loc["far", "published validation RMS"].isna().all()


def test_effort_averages_each_runs_latest_error():
    steps = [("a", 0, 1, 8.0), ("a", 0, 50, 2.0), ("a", 1, 10, 4.0), ("a", 1, 1000, 1.0)]
    steps += [("b", 0, 5, 9.0), ("b", 0, 20, 3.0)]
    study = study_of({"a": [2, 1], "b": [3]}, steps)
    curve = study.effort("a", points=3)
    assert curve.index.tolist() == pytest.approx([10, 100, 1000])
    assert curve["mean"].tolist() == [6, 3, 1.5]
    assert claims.cheaper(study, "b", "a").holds
    assert not claims.cheaper(study, "a", "b").holds


def test_an_unknown_method_or_column_is_named():
    with pytest.raises(ValueError, match="no 'GP', only 'MBF-GP'"):
        APART.ks("GP", "far")
    with pytest.raises(ValueError, match="no column 'cost'"):
        APART.summary("cost")
    with pytest.raises(ValueError, match="no equation"):
        APART.best("far")


def test_fronts_are_pooled_within_each_method():
    models = models_of(("a", 0, 1, 5), ("a", 0, 4, 4), ("a", 1, 3, 2), ("b", 0, 9, 9))
    assert fronts.pooled(models, "xy")["x"].tolist() == [1, 3, 9]
    assert fronts.pooled(models, "xy", [wb.Goal("x", 2, 2)])["x"].tolist() == [1, 9]
    ends = fronts.ends(models.assign(validation=[7, 1, 8, 9]), "y", "x")
    assert ends.loc["a"].tolist() == [2, 3, 1, 7]


def test_rounding_does_not_dominate():
    models = models_of(("a", 0, 1, 2 - 1e-12), ("a", 1, 1 + 1e-12, 1), ("a", 2, 0, 3))
    assert fronts.dominating(models, pd.Series({"x": 1, "y": 2}))["seed"].tolist() == [1]


@given(st.lists(st.tuples(st.integers(-2, 12), st.integers(-2, 12)), min_size=1, max_size=6))
def test_hypervolume_counts_the_dominated_cells(points):
    cells = sum(any(x <= i and y <= j for x, y in points) for i in range(10) for j in range(10))
    models = models_of(*[("a", 0, x, 10.0**y) for x, y in points])
    found = fronts.hypervolumes(models, {"x": (0, 10), "y": (1, 1e10)}, log=["y"])
    assert found["a", 0] == pytest.approx(cells / 100)


def test_the_larger_hypervolumes_are_the_better_fronts():
    models = models_of(*[(name, i, i + x, i) for name, x in [("a", 0), ("b", 8)] for i in range(5)])
    volumes = fronts.hypervolumes(models, {"x": (0, 20), "y": (0, 200)})
    assert claims.better_front("", volumes, "a", "b").holds
    assert not claims.better_front("", volumes, "b", "a").holds


def test_attainment_counts_a_run_that_attains_nothing():
    models = models_of(("a", 0, 1, 4), ("a", 1, 3, 2), ("a", 2, np.inf, np.inf), ("a", 3, 5, 5))
    surfaces = fronts.attainment(models, "x", "y", [25, 50, 100])
    assert surfaces[["percentile", "x", "y"]].to_numpy().tolist() == [
        [25, 1, 4],
        [25, 3, 2],
        [50, 3, 4],
    ]


def test_the_papers_wiener_structures_have_its_variances():
    data = cases.load("wiener").train
    ours = studies.scores(published.wiener_models(data, 2), data, ["terms", "variance"], max_lag=2)
    assert ours["terms"].tolist() == [6, 6, 7, 7, 7, 7]
    np.testing.assert_allclose(ours["variance"], published.WIENER["variance"], rtol=0.12)


def test_genes_are_listed_with_their_weights():
    table = studies.genes(wb.Model.parse("y[k] = 2 - 3*u[k-1]*y[k-2]"))
    assert table["weight"][0] == 2
    assert studies.genes(wb.Model.parse("y = 0.5*sqrt(u)")).iloc[0].tolist() == [0.5, "sqrt(u)"]


def test_the_staircase_takes_small_steps_within_the_published_range():
    u = studies.staircase("narendra_delay").train.frame["u"]
    assert u.between(0, 5).all()
    assert 0.5 < u.diff().abs().max() <= 1


def test_a_size_that_is_given_overrides_the_quick_and_the_published_one():
    for plan, size in [
        (studies.Plan(), (50, 100)),
        (studies.Plan(quick=True, population=7), (7, 4)),
        (studies.Plan(generations=9), (50, 9)),
    ]:
        contender = plan.evolved("mogp", 50, 100)
        assert (contender.method.population, contender.generations) == size
    with pytest.raises(ValueError, match="'static', not 'level'"):
        studies.Plan(case="level").cases("static")


def test_a_baseline_that_cannot_be_fitted_is_left_out_with_the_reason():
    data = wb.Dataset(cases.load("level").train.frame, [], "y")
    models, refusals = studies.baselines_for(wb.Search(data, max_lag=3))
    assert list(models) == ["linear", "stepwise regression", "orthogonal regression"]
    assert refusals[0].startswith("No network: A network never sees past outputs")
