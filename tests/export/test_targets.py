import math
import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.mathtext import MathTextParser

from tests.export.trials import HEATERS, with_units
from workbench import Model
from workbench.export import TARGETS
from workbench.model.primitives import PRIMITIVES


@pytest.mark.parametrize("target", TARGETS)
def test_every_export_states_the_period_and_the_units(target):
    model = Model.parse("y[k] = 0.5*y[k-1] + u[k]", period=2.5)
    text = with_units(model, {"y": "°C", "u": "kg/h"}).export(target)
    assert all(fact in text for fact in ("Sample period: 2.5 s", "°C", "kg/h"))
    assert "no clock" in Model.parse("y[k] = u[k]").export(target)
    assert "steady-state" in Model.parse("y = u").export(target)


@pytest.mark.parametrize("target", TARGETS)
def test_numbers_keep_every_digit_and_nesting_stays_short(target):
    text = Model.parse(f"y = {math.pi}*" + "ramp(tanh(min(1, " * 25 + "u" + ")))" * 25).export(
        target
    )
    assert str(math.pi) in text
    assert len(text) < 15_000


def test_an_unknown_target_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"python, c, .*st"):
        Model.parse("y = u").export("fortran")


CODE = ["python", "c", "st", "matlab"]


@pytest.mark.parametrize("target", TARGETS)
def test_every_export_states_the_warm_up_and_the_code_its_integration(target):
    text = Model.parse("d(y)/dt = u - y\nwarmup 17; substeps 3").export(target)
    assert "Default warm-up: 17 samples" in text
    assert ("3 Runge-Kutta (RK4) steps a sample" in text) == (target in CODE)


@pytest.mark.parametrize("target", CODE)
def test_a_model_carries_only_the_machinery_that_it_needs(target):
    def parts(text):
        source = Model.parse(text).export(target)
        return [word for word in ("Newton", "Kalman") if word in source]

    assert parts("y = u**2") == parts("y[k] = u[k-3]") == []
    assert parts("y[k] = 0.5*y[k-1] + u[k]") == ["Newton"]
    assert parts("y[k] = lowpass(u[k], 5)") == ["Kalman"]


def test_accents_leave_names_readable():
    text = Model.parse("Température = Kühlwasser*Größe + `Ku\u0308hlwasser`").export("c")
    names = {"out_Temperature", "in_Kuehlwasser", "in_Kuehlwasser_2", "in_Groesse"}
    assert set(re.findall(r"\b(?:in|out)_\w+", text)) == names


def test_redirected_text_is_utf_8_under_any_code_page(tmp_path):
    model = Model.parse("温度 = 2*Kühlwasser")
    model.save(tmp_path / "model.json")
    command = [
        sys.executable,
        "-m",
        "workbench",
        "export",
        tmp_path / "model.json",
        "--to",
        "python",
    ]
    written = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert written.decode("utf-8").splitlines() == model.export("python").splitlines()


def declare(monkeypatch, slope):
    """Let `ramp` stand for a new primitive, so that the kernels need not be compiled for one."""
    model = Model.parse("y[k] = ramp(y[k-1]) + u[k]")
    model.simulate(pd.DataFrame({"u": [-1.0], "y": None}))
    new = replace(PRIMITIVES["ramp"], slopes=(slope,), definition="a/(1 + abs(a))")
    monkeypatch.setitem(PRIMITIVES, "ramp", new)
    return model


@pytest.mark.parametrize(
    "slope",
    [
        lambda a, b, v: 1.0 / (1.0 + abs(a)) ** 2,
        lambda a, b, v: math.exp(-2 * np.log(1 + max(a, -a))),
        lambda a, b, v: (1 - v * (2.0 * (a > 0) - 1)) ** 2 if a and a < 1e9 else 1.0,
    ],
)
def test_a_new_primitive_is_exported_with_the_slope_that_it_declares(monkeypatch, slope):
    module = {}
    exec(declare(monkeypatch, slope).export("python"), module)
    state = module["State"]()
    assert module["step"](state, {"u": -4 / 3}) == pytest.approx(-2)
    assert state.jacobian[0, 0] == pytest.approx(1 / 9)


def test_a_slope_that_cannot_be_printed_is_named(monkeypatch):
    with pytest.raises(ValueError, match="slope of ramp"):
        declare(monkeypatch, lambda a, b, v: np.sinh(a)).export("c")


def test_latex_typesets_the_whole_system_with_its_disturbance():
    text = Model.parse(HEATERS).export("latex")
    assert text.count(r"\mathrm{d}t") == 3
    assert r"d[k] = 0.9 \, d[k-1] + e[k] + 0.3 \, e[k-1]" in text
    assert re.findall(r"deviation } ([.\d]+)", text) == ["0.02", "0.05", "0.1"]
    for line in text.splitlines()[2:-1]:
        MathTextParser("path").parse(f"${line.removesuffix(' ' + 2 * chr(92))}$")


def test_latex_defines_what_a_reader_cannot_know():
    text = Model.parse("y[k] = lowpass(ramp(u[k]), 5) + lowpass(u[k-1]**2, 5)").export("latex")
    definitions = text.splitlines()[2:-3]
    assert [re.search(r"\{(\w+)\}", line)[1] for line in definitions] == ["ramp", "lowpass"]
    assert rf"{math.exp(-1 / 5)} \, z[k-1]" in definitions[1]
    for line in definitions:
        MathTextParser("path").parse(f"${line.removesuffix(' ' + 2 * chr(92))}$")
