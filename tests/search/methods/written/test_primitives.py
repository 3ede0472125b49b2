"""The user's own primitives, and limits on nesting."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import workbench as wb
from tests.luck import for_most_seeds
from workbench.model.expression.nodes import Call, calls, postfix
from workbench.model.expression.parsing import expression
from workbench.search.methods.grammar import Grammar

SOFT = "def soft(x, h) = x/(abs(h) + x**4)**0.25"


def softened(seed):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-2, 2, 80), 6)
    y = lfilter([0, 1], [1, -0.8], u / (0.3 + u**4) ** 0.25) + rng.normal(0, 0.01, len(u))
    return wb.Dataset(pd.DataFrame({"u": u, "y": y}), output="y")


@for_most_seeds
def test_a_function_that_a_template_does_not_call_is_offered_to_the_search(seed):
    template = f"unknown f\n{SOFT}\ny[k] = param(0.5)*y[k-1] + f(u[k-1])"
    model = wb.Search(softened(seed), template=template, seed=seed).run(4).best()
    assert "soft" in model.operations
    assert SOFT in model.plant()
    assert model.rmse(softened(seed + 1)) < 0.012


@for_most_seeds
def test_a_free_search_works_in_a_function_by_its_name(seed, tmp_path):
    search = wb.Search(softened(seed), method=wb.method(functions=SOFT), seed=seed).run(10)
    search.save(tmp_path / "search.json")
    assert list(wb.load(tmp_path / "search.json").step().front) == list(search.step().front)
    assert "soft" in search.best().operations
    assert search.best().rmse(softened(seed + 1)) < 0.012


@pytest.mark.parametrize(
    ("forbidden", "text", "allowed"),
    [
        ("exp within exp", "exp(x)*exp(y)", True),
        ("exp within exp", "exp(1 + tanh(exp(y)))", False),
        ("any within tanh", "tanh(2*x*y - 1)", True),
        ("any within tanh", "tanh(x**2)", False),
        ("exp within any", "sqrt(exp(x))", False),
    ],
)
def test_a_forbidden_nesting_holds_at_any_depth(forbidden, text, allowed):
    assert Grammar.read((), (), [forbidden], None).nests(expression(text)) == allowed


def test_a_nesting_is_also_forbidden_through_a_function():
    grammar = Grammar.read((), ["def grow(x) = exp(x)"], ["exp within exp"], None)
    assert not grammar.nests(Call("grow", (expression("exp(x)"),)))


@pytest.mark.parametrize("template", [None, "unknown f\ny = f(x)"])
def test_no_model_has_a_forbidden_nesting_though_the_plant_has(template):
    x = np.random.default_rng(0).uniform(-1, 1.2, 150)
    data = wb.Dataset(pd.DataFrame({"x": x, "y": np.exp(np.exp(x))}), output="y", dynamic=False)
    method = wb.method(primitives=["exp"], forbidden="exp within exp")
    for model in wb.Search(data, template=template, method=method, seed=0).run(4).archive:
        nodes = postfix([*model.terms, *(each.body for each in model.functions)])
        assert not any(
            type(n) is Call and n.name == "exp" and "exp" in calls(*n.args) for n in nodes
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"functions": "y = 2*x"}, "only functions"),
        ({"functions": "def f(x) = x*z"}, "reads 'z'"),
        ({"functions": "def exp(x) = x"}, "cannot be called 'exp'"),
        ({"functions": [np.tanh]}, "as text"),
        ({"forbidden": "exp of exp"}, "as 'exp within exp'"),
        ({"forbidden": "expo within exp"}, "The names are"),
    ],
)
def test_a_bad_setting_is_refused_before_the_search(settings, message):
    with pytest.raises(ValueError, match=message):
        wb.Search(softened(0), method=wb.method(**settings))
