"""The exports that are objects: SymPy and python-control."""

import control
import numpy as np
import pandas as pd
import pytest
import sympy

from tests import oracle
from tests.export.trials import assert_close, trials
from workbench import Model
from workbench.export import to_control
from workbench.judging.analysis import linearise


@pytest.mark.parametrize(("model", "table"), trials())
def test_sympy_evaluates_to_the_same_numbers(model, table):
    samples = [f"[k-{lag}]" if lag else "[k]" * model.dynamic for _, lag in model.signals]
    symbols = [sympy.Symbol(s.name + k) for s, k in zip(model.signals, samples, strict=True)]
    function = sympy.lambdify(symbols, model.to_sympy(), "numpy", dummify=True)
    found = function(*(oracle.column(signal, table) for signal in model.signals))
    assert_close(found + np.zeros(len(table)), oracle.column(model.expression, table))


def test_names_that_sympy_knows_are_plain_symbols():
    E, N, S = sympy.symbols("E N S")
    assert Model.parse("y = 3*E**2 + N/S").to_sympy().diff(E) == 6 * E
    assert Model.parse("y = 3*E**2 + N/S").to_sympy().diff(N) == 1 / S


def test_a_filter_of_one_value_is_never_that_value():
    u, filtered = sympy.Symbol("u[k]"), Model.parse("y[k] = 2*lowpass(u[k], 5)").to_sympy()
    assert str(filtered.subs(u, 3).evalf()).startswith("2.0*lowpass(3")
    with pytest.raises(ValueError, match="whole column"):
        sympy.lambdify(u, filtered)(3.0)


@pytest.mark.parametrize("level", ["tanh(0.3*{} + 1)", "ramp({} - 1)", "sqrt(abs({})/2)"])
def test_deep_nesting_is_no_burden(level):
    text = "u"
    for _ in range(30):  # a cost that doubled with each would never end
        text = level.format(text)
    model, table = Model.parse(f"y = {text}"), oracle.random_table(5)
    found = sympy.lambdify(sympy.Symbol("u"), model.to_sympy(), "numpy")(table.u)
    np.testing.assert_allclose(found, model.simulate(table), rtol=1e-12)


def test_a_function_that_keeps_its_name_has_a_slope():
    model, u = Model.parse("y = ramp(ramp(ramp(ramp(ramp(u)))))"), sympy.Symbol("u")
    slope = np.diff(model.simulate(pd.DataFrame({"u": [1 - 1e-6, 1 + 1e-6]})))[0] / 2e-6
    assert sympy.lambdify(u, model.to_sympy().diff(u))(1.0) == pytest.approx(slope)


def test_a_system_is_a_list_of_equations():
    text = "hidden x\nparam a = 2\ndef f(p) = a*p**2\nd(x)/dt = delay(u, 3) - f(x)\ny = x"
    rate, output = Model.parse(text + "\noutput y in (-inf, 5)").to_sympy()
    u, x, y = sympy.symbols("u x y")
    assert rate.args == (sympy.Symbol("d(x)/dt"), sympy.Function("delay")(u, 3) - 2 * x**2)
    assert (output.lhs, output.rhs.subs(x, 4), output.rhs.subs(x, 6)) == (y, 4, 5)


def test_a_control_system_may_have_several_outputs():
    model = Model.parse("`T.1`[k] = 0.5*`T.1`[k-1] + u[k]\nT2[k] = 0.75*T2[k-1] + `T.1`[k-1]")
    system = to_control(linearise(model, {"u": 1}))
    assert (system.input_labels, system.output_labels) == (["u"], ["T_1", "T2"])
    np.testing.assert_allclose(system.dcgain(), [[2], [8]])


def test_a_control_system_has_the_names_the_period_and_the_closed_form():
    model = Model.parse("`TI.PV`[k] = 0.8*`TI.PV`[k-1] + `F.a`[k-1]**2 - F_a[k]", period=5)
    system = to_control(linearise(model, {"F.a": 3, "F_a": 1}))
    assert system.dt == 5
    assert (system.input_labels, system.output_labels) == (["F_a_", "F_a"], ["TI_PV"])
    z = np.exp(0.3j)
    np.testing.assert_allclose(system(z), [[6 / (z - 0.8), -z / (z - 0.8)]])


def test_a_control_system_answers_a_small_step_as_the_model_does():
    model = Model.parse("y[k] = 0.6*tanh(y[k-2]) + resonance(exp(u[k-1]), 6, 11)")
    system = to_control(linearise(model, {"u": 0.2}))
    assert system.dt is True
    moves = np.minimum(np.arange(40), 1.0)
    run = model.simulate(pd.DataFrame({"u": 0.2 + 1e-6 * moves}), warmup=0)
    linear = control.forced_response(system, inputs=moves).outputs
    np.testing.assert_allclose((run - run[0]) / 1e-6, linear, atol=1e-5)


def test_a_steady_state_model_is_a_gain():
    assert to_control(linearise(Model.parse("y = u**2"), {"u": 3})).dcgain() == pytest.approx(6)


def test_what_is_not_a_linear_system_is_refused():
    series = Model.parse("y[k] = 0.5*y[k-1]")
    with pytest.raises(ValueError, match="Linearise"):
        to_control(series)
    with pytest.raises(ValueError, match="no inputs"):
        to_control(linearise(series))
