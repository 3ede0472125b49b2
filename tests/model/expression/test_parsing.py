import copy
import pickle

import numpy as np
import pytest

from tests import oracle
from workbench import Model, limits
from workbench.model.expression.nodes import Number, Signal
from workbench.model.expression.simplifying import simplify

U, V = 1.3, 0.7


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-u**2", -(U**2)),
        ("2**-u", 2**-U),
        ("2**u**v", 2**U**V),
        ("u^3 - -v", U**3 + V),
        ("u/v/2*3", U / V / 2 * 3),
        ("2*u/v*u", 2 * U / V * U),
        ("u - (v - 1) - 2", U - (V - 1) - 2),
        ("−2×u·v", -2 * U * V),
        ("1e-3*u + .5 + 2.", 1e-3 * U + 2.5),
        ("(-2)**2 - 2**2 + (-u)**4", U**4),
        ("max(u,\n v) - min(u, -v)", U + V),
    ],
)
def test_text_means_what_it_does_in_python(text, value):
    table = oracle.random_table(1).assign(u=U, v=V)
    assert Model.parse(f"y = {text}").simulate(table).item() == pytest.approx(value, rel=1e-14)


def test_a_lead_on_the_output_shifts_every_lag():
    assert Model.parse("y[k+1] = y[k] + u[k-1]").terms == (Signal("y", 1), Signal("u", 2))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "output's name"),
        ("y[k] = ", "at its end"),
        ("y[k] = 2 u[k]", "character 10"),
        ("y[k] = (u[k]", r"expected '\)'"),
        ("y[k] = u", "needs its sample"),
        ("y = u[k-1]", "output needs"),
        ("y[k] = u(k-1)", "square brackets"),
        ("y[k] = u[k-0.5]", "whole number"),
        ("y[k] = u[k+1]", "future"),
        ("y[k] = y[k]", "own past"),
        ("y = y + 1", "own past"),
        ("y = 1e999", "too large"),
        ("y = tanh(u, v)", "takes 1"),
        ("y[k] = lowpass(y[k-1], 3)", "inputs only"),
        ("y[k] = lowpass(u[k], -3)", "positive"),
        ("y[k] = lowpass(u[k], v[k])", "positive"),
        ("y = `u", "expected a number"),
        ("y = __import__('os')", "not one of the functions"),
        (None, "is text"),
    ],
)
def test_a_malformed_equation_names_its_fault(text, cause):
    with pytest.raises(ValueError, match=cause):
        Model.parse(text)


@pytest.mark.parametrize(
    "text",
    [
        lambda n: "(" * n + "u[k]" + ")" * n,
        lambda n: "tanh(" * n + "u[k]" + ")" * n,
        lambda n: "-" * n + "u[k]",
        lambda n: "+".join(["u[k]"] * n),
        lambda n: "*".join(["u[k]"] * n),
        lambda n: "**".join(["u[k]"] * n),
        lambda n: "tanh(" + "-".join(["u[k]"] * n) + ")",
        lambda n: f"u[k-{100 * n}]",
    ],
)
@pytest.mark.parametrize("count", [300, 20_000, 300_000])
def test_an_equation_past_a_limit_is_refused(text, count):
    with pytest.raises(ValueError, match=r"at most|limit|nests|terms"):
        Model.parse(f"y[k] = {text(count)}")


def test_an_equation_at_the_limits_can_do_everything():
    depth = limits.EQUATION_DEPTH - 1
    nest = "tanh(" * depth + "y[k-1]" + ")" * depth
    rest = "".join(f" - 0.001*u[k-{lag}]" for lag in range(limits.EQUATION_TERMS - 2))
    model = Model.parse(f"y[k] = {nest}{rest} + lowpass(u[k-{limits.LAG}], 2)")
    table = oracle.random_table(8)
    found = model.simulate(table, 0)  # from rest
    np.testing.assert_allclose(found, oracle.simulate(model, table, 0, found[0]))
    assert model.predict(table, 3, warmup=0).notna().all()
    assert model.size == depth + 1 + 4 * (limits.EQUATION_TERMS - 2) + 4
    assert model.latex().count("tanh") == depth
    assert not isinstance(simplify(model.expression), Number)
    copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    assert {Model.parse(model.equation()), Model.from_dict(model.to_dict()), *copies} == {model}
