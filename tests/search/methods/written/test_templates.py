"""Searches that fill in a template, on plants that SciPy integrates."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import workbench as wb
from tests.luck import for_most_seeds
from tests.search.methods.states.test_recovery import integrated, logged, steps

TANK = """
const spare = 0.25
param area = 5 in (1, 50)
unknown outflow
d(level)/dt = (inflow - outflow(level) + spare)/area
"""


def tank(seed):
    inflow = steps(seed, 400, 0, 1, 50)
    (level,) = integrated(lambda h, q: [(q - 0.5 * h**0.5 + 0.25) / 12], [2], inflow, 5)
    return logged(seed, 5, inflow=inflow, level=level)


def searched(data, template, seed, generations=4, **settings):
    search = wb.Search(data, template=template, seed=seed, checkpoint=False, **settings)
    return search.run(generations, show_progress=False)


def part(model, name, **arguments):
    """The values of a found part, by the model's own text."""
    lines = [line for line in model.plant().splitlines() if line.startswith("def ")]
    alone = wb.Model.parse("\n".join([f"y = {name}({', '.join(arguments)})", *lines]))
    return alone.simulate(alone.align(pd.DataFrame(arguments), trust=True)).to_numpy()


def curve(seed, law, low=0.0, high=3.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(low, high, 200)
    table = pd.DataFrame({"x": x, "y": law(x) + rng.normal(0, 0.02, 200)})
    return wb.Dataset(table, output="y", dynamic=False)


@pytest.fixture(scope="module")
def search():
    return searched(tank(0), TANK, 0)


@for_most_seeds
def test_an_outflow_is_found_with_the_tanks_area(seed):
    model, levels = searched(tank(seed), TANK, seed).best(), np.linspace(0.5, 5, 20)
    assert part(model, "outflow", x=levels) == pytest.approx(0.5 * levels**0.5, rel=0.01)
    assert model.values["area"] == pytest.approx(12, rel=0.02)


def test_every_model_keeps_the_structure_the_constants_and_the_bounds(search):
    written = wb.Model.parse(TANK.replace("unknown outflow", "def outflow(x) = x"))
    for model in search.archive:
        area = model.values["area"]
        assert model.terms == written.with_values({"area": area}).terms
        assert (model.values["spare"], 1 <= area <= 50) == (0.25, True)
    assert search.front[-1].size == search.front.column("size")[-1] == 0
    assert "def outflow(level) = 0\n" in search.front[-1].plant()


@for_most_seeds
def test_an_unknown_that_is_used_twice_is_one_function_also_of_a_hidden_state(seed):
    def rates(upper, level, pump):
        return (pump - 0.5 * upper**0.5) / 8, (0.5 * upper**0.5 - 0.5 * level**0.5) / 16

    pump = steps(seed, 500, 0.2, 1.2, 50)
    data = logged(seed, 8, pump=pump, level=integrated(rates, [2, 2], pump, 8)[1])
    template = """
    hidden upper; param area = 5; unknown f
    d(upper)/dt = (pump - f(upper))/area
    d(level)/dt = (f(upper) - f(level))/(2*area)
    """
    model, levels = searched(data, template, seed).best(), np.linspace(0.5, 4, 20)
    assert [*model.parts] == ["f"]
    assert part(model, "f", x=levels) == pytest.approx(0.5 * levels**0.5, rel=0.02)


@for_most_seeds
def test_a_part_that_the_plant_lacks_is_zero_and_is_said_to_be(seed):
    template = "param a\nunknown f\ny = a*x + f(x)"
    found = searched(curve(seed, lambda x: 2 * x), template, seed, 2).recommend()
    assert (found.model.size, found.model.values["a"]) == (0, pytest.approx(2, rel=0.01))
    assert found.reasons[0] == "'f' is zero: no law that was tried improves the fit enough."
    assert "nearly as good" not in repr(found)


@for_most_seeds
def test_a_product_of_two_laws_is_found_in_steady_states(seed):
    rng = np.random.default_rng(seed)
    p, T = rng.uniform(0.2, 9, 200), rng.uniform(300, 400, 200)
    true = 3 * p / (2 + p) * np.exp(-3000 * (1 / T - 1 / 350))
    table = pd.DataFrame({"p": p, "T": T, "y": true + rng.normal(0, 0.02, 200)})
    data = wb.Dataset(table, output="y", dynamic=False)
    model = searched(data, "unknown f\ny = f(p, T)", seed, 6).best()
    assert np.abs(model.simulate(table) - true).max() < 0.01 * true.max()


@pytest.mark.parametrize("shape", ["increasing", "decreasing", "positive", "zero at zero"])
def test_every_model_has_the_stated_shape_though_the_data_has_not(shape):
    data = curve(0, lambda x: (x - 1.5) ** 2 - 0.5)
    x = np.linspace(data.signals[0].min(), data.signals[0].max(), 50)
    for model in searched(data, f"unknown f {shape}\ny = f(x)", 0, 3).archive:
        values, slack = part(model, "f", x=x), 1e-6
        assert {
            "increasing": np.diff(values).min() >= -slack,
            "decreasing": np.diff(values).max() <= slack,
            "positive": values.min() >= -slack,
            "zero at zero": abs(part(model, "f", x=[0.0])[0]) <= slack,
        }[shape]


def test_a_found_root_bears_a_tank_that_runs_empty(search):
    dry = pd.DataFrame({"inflow": np.repeat([1.0, -0.25], 200)})
    assert search.best().simulate(dry).iloc[-1] == pytest.approx(0, abs=0.2)


def test_only_the_allowed_primitives_are_used():
    method = wb.method(primitives=["tanh"])
    found = searched(curve(0, np.sqrt), "unknown f\ny = f(x)", 0, 2, method=method)
    assert {name for m in found.archive for name in m.operations} <= {
        "f",
        "tanh",
        "add",
        "sub",
        "mul",
        "neg",
    }


def test_a_search_is_saved_steered_and_replayed_with_its_template(tmp_path):
    search = searched(tank(1), TANK, 1, 1, workers=2)
    search.add("def outflow(h) = 0.3*max(h, 0)**0.7").prefer([wb.Goal("size", 3)])
    search.save(tmp_path / "search.json")
    loaded = wb.load(tmp_path / "search.json")
    assert list(loaded.step().archive) == list(search.step().archive)
    assert list(search.replay().archive) == list(search.archive)
    assert search.best().size <= 3


def test_an_untimed_record_runs_at_the_templates_period_also_once_saved(tmp_path):
    data = wb.Dataset(tank(0).frame.drop(columns="time"), output="level")
    search = searched(data, f"{TANK}period 5", 0, 2)
    search.save(tmp_path / "search.json")
    assert wb.load(tmp_path / "search.json").best() == search.best()
    assert search.best().period == 5
    assert "samples" not in next(each for each in search.recommend().reasons if "gain" in each)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("level[k] = 0.5*level[k-1]", "keeps its template"),
        (TANK.replace("unknown outflow", "def outflow(x) = x").replace("0.25", "0.3"), "keeps its"),
        ("def outflow(x, y) = 2*x", "arguments of 'outflow' are 'level'"),
        ("def inflow(x) = 2*x", "none of the unknowns"),
    ],
)
def test_a_model_that_leaves_the_template_cannot_be_added(search, text, message):
    with pytest.raises(ValueError, match=message):
        search.add(text)


def test_the_python_export_of_a_filled_template_equals_simulate(search):
    model, table, exported = search.best(), search.data.frame, {}
    exec(model.export("python"), exported)
    assert exported["simulate"](table) == pytest.approx(model.simulate(table).to_numpy(), abs=1e-8)
    assert wb.Model.parse(model.equation()) == model


def test_the_band_of_a_line_is_that_of_least_squares():
    data = curve(0, lambda x: 1 + 2 * x)
    model = wb.refit("y = f(x)\ndef f(x) = 1 + 1*x\nfound f", data)
    found, (x, y) = wb.analysis.part_curve(model, data), data.signals
    assert found.index[[0, -1]].tolist() == [x.min(), x.max()]
    weights, covariance = np.polyfit(x, y, 1, cov=True)
    rows = np.column_stack([found.index, np.ones(len(found))])
    reach = 1.96 * np.sqrt(np.einsum("ij,jk,ik->i", rows, covariance, rows))
    assert found["value"].to_numpy() == pytest.approx(rows @ weights)
    assert (found["high"] - found["value"]).to_numpy() == pytest.approx(reach, rel=0.05)


def test_a_plot_has_a_panel_for_each_argument_with_its_unit():
    table = curve(0, np.sqrt).frame.assign(**{"$z$": lambda t: t.x[::-1].to_numpy()})
    data = wb.Dataset(table, output="y", dynamic=False, units={"x": "m", "y": "kg"})
    model = wb.refit("y = f(x, `$z$`)\ndef f(x, `$z$`) = 1*sqrt(x) + 0.1*`$z$`\nfound f", data)
    first, second = wb.plots.parts(model, data, figure := Figure())
    figure.draw_without_rendering()
    labels = first.get_xlabel(), first.get_ylabel(), second.get_xlabel()
    assert labels == ("x (m)", "f(x, $z$) (kg)", "$z$")
    with pytest.raises(ValueError, match="no found parts"):
        wb.plots.parts(wb.Model.parse("y = 2*x"), data)


def test_plain_numbers_of_a_template_stay_as_written():
    for model in searched(curve(0, np.sqrt), "unknown f\ny = x/4 + f(x + 273.15)", 0, 1).archive:
        assert model.plant().startswith("y = x/4 + f(x + 273.15)\n")


def test_a_template_that_cannot_run_says_so():
    search = searched(curve(0, np.sqrt), "unknown f\ny = f(x) + sqrt(-1 - x)", 0, 1)
    with pytest.raises(ValueError, match="diverged from every start"):
        search.best()


@for_most_seeds
def test_radiation_is_found_in_kelvin_from_a_column_in_celsius(seed):
    table = curve(seed, lambda x: 1e-11 * (x + 273.15) ** 4, 20, 700).frame
    data = wb.Dataset(table, output="y", dynamic=False, units={"x": "°C"})
    model = searched(data, "unknown f\ny = f(x)", seed).best()
    assert "*(x + 273.15)**4" in model.plant()
    assert model.parameters == 1


@for_most_seeds
def test_monods_rate_is_found_from_short_batches(seed):
    def rates(biomass, substrate, feed):
        growth = 0.4 * max(substrate, 0) / (0.8 + abs(substrate)) * biomass
        return growth, feed - growth / 0.5

    tables = []
    for first in (3, 6, 10, 15):
        feed = steps(seed + first, 80, 0, 0.3, 30)
        x, s = integrated(rates, [0.2, first], feed, 0.25)
        tables.append(logged(seed + first, 0.25, feed=feed, x=x, s=s).frame)
    data = wb.Dataset(tables, ["feed"], ["x", "s"], time="time")
    template = "param Y = 0.3\nunknown f\nd(x)/dt = f(s)*x\nd(s)/dt = feed - f(s)*x/Y"
    model, s = searched(data, template, seed).best(), np.linspace(0, 15, 50)
    assert part(model, "f", x=s) == pytest.approx(0.4 * s / (0.8 + s), abs=0.01)
    assert not re.search("[0-9]{11}", model.plant(4))
