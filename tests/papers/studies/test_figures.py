from random import Random

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import workbench as wb
from workbench import studies
from workbench.papers.studies import diagrams, figures
from workbench.search.methods import published as gp

NAME = r"$\broken{ GP$"  # not valid as mathematics, so it draws only as text


@pytest.fixture(scope="module")
def study():
    contender = studies.Evolved(wb.method("mogp", population=12), 2, ["scaled_rmse", "length"])
    return studies.run("narendra", {NAME: contender}, 3, max_lag=5, workers=1, show_progress=False)


@pytest.fixture(autouse=True)
def drawn():
    yield
    plt.gcf().canvas.draw()
    plt.close("all")


def test_a_histogram_counts_every_run_and_marks_the_published_range(study):
    (ax,) = figures.histograms(study, {NAME: (0.001, 0.002, 0.004)})
    assert sum(bar.get_height() for bar in ax.patches) == 3
    assert list(ax.lines[0].get_xdata()) == [0.001, 0.002, 0.004]


def test_effort_ends_at_the_mean_validation_error(study):
    for ax in figures.effort(study):
        assert ax.lines[0].get_ydata()[-1] == pytest.approx(study.values(NAME).mean())


def test_the_pooled_front_reaches_the_lowest_error_of_any_run(study):
    pooled, typical = figures.trade_offs(study, "length", "scaled_rmse")
    lowest = study.fronts.groupby("seed")["scaled_rmse"].min()
    assert min(pooled.lines[0].get_ydata()) == lowest.min()
    assert typical.lines[0].get_ydata()[-1] == lowest.median()


def test_the_population_histogram_counts_diverged_members_too(study):
    members = study.populations.copy()
    members.loc[0, "scaled_rmse"] = float("inf")
    changed = studies.Study(**vars(study) | {"populations": members})
    (ax,) = figures.populations(changed, "length", "scaled_rmse")
    assert ax.collections[0].get_array().sum() == 36


def test_each_point_is_labelled_with_its_rank():
    points = pd.DataFrame({"a": [4, 1, 6], "b": [4, 6, 7]})
    ax = diagrams.ranks(points, [wb.Goal("a", 5), wb.Goal("b", 5)])
    assert [text.get_text() for text in ax.texts] == ["0", "1", "2"]


@pytest.mark.parametrize("seed", range(5))
def test_children_show_each_node_in_its_parents_colour(seed):
    parents = [wb.Model.parse(f"y = {text}").expression for text in ("(a + b) * c", "exp(d / e)")]
    children = gp.subtree_crossover(*parents, Random(seed))
    axes = diagrams.breeding([[each] for each in parents], [[each] for each in children])
    before, after = (
        {text.get_text(): text.get_bbox_patch().get_fc() for ax in row for text in ax.texts}
        for row in (axes[:2], axes[2:])
    )
    assert before == after
    assert before["a"] != before["d"]
