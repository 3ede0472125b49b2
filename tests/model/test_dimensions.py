"""Units, against what they are by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.data import units
from workbench.model.dimensions import check_units, number_units
from workbench.model.notation import Reader

COLUMNS = {"flow": "m3/s", "level": "m", "T": "°C", "power": "W", "pump": "L/min"}


def system(text):
    return Reader(f"{text}\nperiod 2").system


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("param A\nd(level)/dt = (flow + level)/A", "level, in m, is added to flow, in m\\^3/s"),
        ("d(level)/dt = flow", "the rate of 'level' is in m/s, but its term flow in m\\^3/s"),
        ("const A = 2 [m2]\nd(level)/dt = pump/A", "factor of 60000"),
        (
            "param a, b\nd(level)/dt = a*exp(level) + b",
            "the argument of exp is in 1, a pure number",
        ),
        ("const E = 50 [kJ/mol], R = 8.3 [J/(mol K)]\nlevel = 2*exp(-E/R/T)", "factor of 1000"),
        ("param a\nd(level)/dt = a*flow - a*level", "do not agree"),
        ("param top = 3 [kg]\noutput level in (0, top)\nd(level)/dt = 2*flow", "its limit in kg"),
        (
            "param late = 1 [min]\nd(level)/dt = 2*delay(flow, late)",
            "dead time is in s, not in min",
        ),
        ("unknown f\nd(level)/dt = f(level) + f(flow)", "f takes m elsewhere"),
        ("output level [cm]\nd(level)/dt = 2*flow", "stated in cm, but logged in m"),
        ("def net(a, b) = a - b\nd(level)/dt = 2*net(flow, level)", "level, in m, is taken from"),
    ],
)
def test_units_that_disagree_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        check_units(system(text), COLUMNS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("param A, c\nd(level)/dt = (flow - c*sqrt(level))/A", {"A": "m^2", "c": "m^2.5/s"}),
        ("param C, R, Ta\nd(T)/dt = (power - (T - Ta)/R)/C", {"C": "J/K", "R": "K/W", "Ta": "K"}),
        (
            "param m = 2 [kg], c = 4e3 [J/(kg K)], h\nd(T)/dt = (power - h*(T - 20))/(m*c)",
            {"h": "W/K"},
        ),
        ("const A = 2 [m2]\nparam k\nd(level)/dt = pump/60000/A - k*level", {"k": "1/s"}),
        ("d(level)/dt = 0.5*flow - 0.1*level**0.7", {"#1": "1/m^2", "#2": "m^0.3/s", "#3": "1"}),
        ("param k, E\nlevel = k*exp(-E/(T + 273.15))", {"k": "m", "E": "K"}),
    ],
)
def test_the_unit_of_each_number_follows_from_the_columns(text, expected):
    check_units(system(text), COLUMNS)
    found = number_units(system(text), COLUMNS)
    for name, unit in expected.items():
        ours, theirs = units.factors(found[name]), units.factors(unit)
        gap = {key: ours.get(key, 0) - theirs.get(key, 0) for key in ours | theirs}
        assert units.ratio(gap) == pytest.approx(1), found


def test_what_is_not_stated_or_cannot_be_read_is_left_open():
    written = system("param a, b = 1 [cells/well]\nd(y)/dt = a*u + b*flow")
    assert number_units(written, {"flow": "m3/s"}) == {"b": "cells/well"}
    check_units(system("y = p + q"), {"p": "barg", "q": "bar"})
    check_units(system("y = 10**(-p) + q"), {"y": "dB", "p": "pH", "q": "V"})
    check_units(system("param k\ny = V**0.333 + k*tanh(u)"), {"y": "dm", "V": "L", "u": "%"})


@given(st.integers(-3, 3), st.integers(-3, 3), st.integers(-3, 3))
def test_a_weight_makes_up_what_its_term_lacks(a, b, c):
    term = f"x**{abs(a) + 1}*t**{abs(b) + 1}/w**{abs(c) + 1}"
    found = number_units(
        system(f"param k\ny = k*{term}"), {"y": "m", "x": "m", "t": "s", "w": "kg"}
    )
    powers = {"meter": -abs(a), "second": -abs(b) - 1, "kilogram": abs(c) + 1}
    assert units.factors(found["k"]) == {name: power for name, power in powers.items() if power}


def test_stated_units_are_part_of_the_text_and_of_the_file():
    model = wb.Model.parse(
        "hidden x [m] = 1 in (0, 2)\ninput q [m3/s]\nparam A = 2 in (0, 9) [m2]\n"
        "d(x)/dt = q/A - 0.1*x\ny = x"
    )
    assert model.units == {"x": "m", "q": "m3/s", "A": "m2"}
    for again in (wb.Model.parse(model.equation()), wb.Model.from_dict(model.to_dict())):
        assert (again, again.units) == (model, model.units)
