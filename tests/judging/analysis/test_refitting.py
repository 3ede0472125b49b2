"""What `refit` gives from poor starts, and what it says of its numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint

import workbench as wb

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(300, 2)), columns=["a", "b"])
TABLE["y"] = 3 * TABLE.a.shift(1, fill_value=0) + 2 * TABLE.b.shift(3, fill_value=0)
DATA = wb.Dataset(TABLE.assign(y=TABLE.y + RNG.normal(0, 0.1, 300)), output="y")


def batch(temperature, start):
    """A batch of a first-order reaction by Arrhenius's law, which runs against a feed."""
    time, rate = 5.0 * np.arange(80), 1.2e9 * np.exp(-8750 / temperature)
    c = odeint(lambda c, _: 2e-4 - rate * c, start, time)[:, 0]
    noise = np.random.default_rng(temperature).normal(0, 0.002, 80)
    return pd.DataFrame({"time": time, "T": float(temperature), "c": c + noise})


@pytest.mark.parametrize("start", [(1e8, 8000, 1e-3), (1e11, 9500, 1e-6), (1e6, 6000, 1e-2)])
def test_numbers_of_any_scale_are_shared_by_experiments_that_start_apart(start):
    data = wb.Dataset([batch(325, 1.0), batch(340, 0.6), batch(355, 1.4)], ["T"], "c", time="time")
    text = "param k0 = {}, E = {}, feed = {}\nd(c)/dt = feed - k0*exp(-E/T)*c"
    values = wb.refit(text.format(*start), data).values
    assert values["E"] == pytest.approx(8750, rel=0.01)
    assert np.log(values["k0"]) == pytest.approx(np.log(1.2e9), rel=0.01)
    assert values["feed"] == pytest.approx(2e-4, rel=0.1)


def test_the_model_prints_its_standard_errors_and_keeps_them_when_saved():
    model = wb.refit("param p, q\ny[k] = p*a[k-1] + q*b[k-3]", DATA)
    error = float(repr(model).split("# p = ")[1].split()[2])
    assert error == pytest.approx(0.1 / np.sqrt((TABLE.a**2).sum()), rel=0.2)
    assert (model.notes, repr(wb.Model.from_dict(model.to_dict()))) == ((), repr(model))
    assert wb.Model.parse(repr(model)).values == pytest.approx(model.values, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("y[k] = 2*a[k-1] + b[k-3]", "Not fitted: the weight of b[k-3] stays at 1."),
        ("param p\ny[k] = p*a[k-1] + 2*b[k-3]", "Not fitted, as no `param` line names them: 2."),
        ("param p, q, r\ny[k] = p*q*a[k-1] + r*b[k-3]", "The data cannot tell p and q apart"),
        ("param p, q, z\ny[k] = p*a[k-1] + q*b[k-3]", "for want of any effect on this data: z."),
        ("y[k] = 2*a[k-1] + 1*min(b[k-3], 50)", "any effect on this data: the 50 in y."),
        ("param p, q in (0, 1.5)\ny[k] = p*a[k-1] + q*b[k-3]", "At a bound, which the fit would"),
    ],
)
def test_it_says_what_it_did_not_fit(text, note):
    model = wb.refit(text, DATA)
    assert len(model.notes) == 1
    assert note in model.notes[0]
    assert note in repr(model)


def test_separate_groups_of_confounded_numbers_are_named_apart():
    model = wb.refit("param p, q, r, s\ny[k] = p*q*a[k-1] + (r + s)*b[k-3]", DATA)
    assert [note.split(" apart")[0][21:] for note in model.notes] == ["p and q", "r and s"]


def test_inputs_that_nearly_move_together_confound_their_weights():
    table = DATA.frame.assign(c=TABLE.a + 1e-3 * np.sin(np.arange(300) ** 2))
    text = "param p, q, r\ny[k] = p*a[k-1] + q*c[k-1] + r*b[k-3]"
    model = wb.refit(text, wb.Dataset(table, ["a", "b", "c"], "y"))
    assert "cannot tell p and q apart" in model.notes[0]


def test_numbers_are_shown_with_their_units_and_stated_ones_must_agree():
    data = wb.Dataset(DATA.frame, output="y", units={"a": "kg", "b": "<b>", "y": "m"})
    model = wb.refit("param p, q\ny[k] = p*a[k-1] + q*b[k-3]", data)
    assert wb.analysis.parameters(model, data)["unit"].tolist() == ["m/kg", "m/<b>"]
    assert "m/&lt;b&gt;" in model._repr_html_()
    with pytest.raises(ValueError, match="units do not agree"):
        wb.refit("param p = 1 [s]\ny[k] = p*a[k-1]", data)


def test_a_number_near_zero_does_not_put_a_sure_one_in_doubt():
    table = DATA.frame.assign(c=TABLE.a + 0.05 * np.sin(np.arange(300) ** 2))
    text = "param p, q, r\ny[k] = p*a[k-1] + q*c[k-1] + r*b[k-3]"
    assert wb.refit(text, wb.Dataset(table, ["a", "b", "c"], "y")).notes == ()
