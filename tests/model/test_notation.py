import copy
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import workbench as wb
from tests import oracle
from tests.model.systems import SYSTEMS, TEXTS
from workbench import Model
from workbench.model.expression.nodes import Number, map_numbers

EVERYTHING = Model.parse(
    """
    const `rim height` = 2*5; param a = 1/8 in (0, inf), b in [1, 3], c
    output level = 3 in (0, `rim height`)
    d(level)/dt = param(0.5)*`in flow` - a*level**b
                  - 0.25*c*level**param(2)  # one equation on two lines
    noise level = 0.01
    disturbance level = 0.1 ar (1.5, -0.5) ma (0.3)
    range level in (1, 9), `in flow` in (-1, 1e3)
    period 2; warmup 7; substeps 3
    """
)


def test_roles_follow_from_what_is_defined_and_what_is_read():
    model = SYSTEMS["heaters"]
    assert (model.inputs, model.outputs, model.hidden) == (
        ("Q1", "Q2"),
        ("T1", "T2"),
        ("flow", "H1"),
    )
    assert SYSTEMS["tanks"].values == {"inflow": 0.1, "a": 0.04, "top": 10}
    assert EVERYTHING.values == {"a": 0.125, "b": 2, "c": 1, "rim height": 10}
    assert (EVERYTHING.period, EVERYTHING.warmup, EVERYTHING.parameters) == (2, 7, 5)


@pytest.mark.parametrize("model", [*SYSTEMS.values(), EVERYTHING], ids=[*SYSTEMS, "everything"])
def test_the_text_and_the_file_hold_all_of_a_system(model, tmp_path):
    model.save(tmp_path / "model.json")
    twins = [Model.parse(model.equation()), wb.load(tmp_path / "model.json")]
    for twin in [*twins, copy.deepcopy(model), pickle.loads(pickle.dumps(model))]:
        assert (twin, hash(twin), twin.equation()) == (model, hash(model), model.equation())


@given(st.sampled_from(list(TEXTS)), st.randoms())
def test_the_lines_may_come_in_any_order(name, rng):
    lines = TEXTS[name].strip().splitlines()
    rng.shuffle(lines)
    model = Model.parse("\n".join(lines))
    assert (model.defined, model.values) == (SYSTEMS[name].defined, SYSTEMS[name].values)


@given(oracle.models(), st.randoms())
def test_a_fixed_number_stays_fixed_in_the_text(model, rng):
    terms = [map_numbers(t, lambda n: Number(n.value, rng.random() < 0.5)) for t in model.terms]
    model = model.with_terms(terms)
    assert Model.parse(model.equation()).parameters == model.parameters


@pytest.mark.parametrize(
    ("text", "fitted"),
    [
        ("y[k] = min(0.9*y[k-1] + 0.5*u[k], const(10))", 2),
        ("const top = 10\ny[k] = min(0.9*y[k-1] + 0.5*u[k], top)", 2),
        ("param a = 0.9\ny[k] = a*y[k-1] + (1 - a)*u[k]", 1),
        ("def f(x) = 2*x\ny = f(u) + f(v) + u**4 + v**1.5", 2),
    ],
)
def test_plain_numbers_are_fitted_unless_the_text_names_those_to_fit(text, fitted):
    assert Model.parse(text).parameters == fitted


@pytest.mark.parametrize(
    "name", ["param", "const", "hidden", "def", "d", "range", "period", "in", "dt", "inf"]
)
def test_a_column_may_be_named_like_a_keyword(name):
    for text in (f"{name}[k] = 0.5*{name}[k-1] + u[k]", f"{name} = 2*u", f"d(y)/dt = {name} - y"):
        model = Model.parse(text)
        assert name in (*model.inputs, *model.outputs)
        assert Model.parse(model.equation()) == model


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y = a + u\na = 2*y", r"Line \d: .*algebraic loop"),
        ("y = u\n\ny = v", "Line 3: 'y' is defined twice"),
        ("y = u\nparam y = 1", "defined twice"),
        ("y = a*u\nparam a = 2 in (0, 1)", "Line 2: 'a' must start within"),
        ("hidden x\ny = u", "line 1.*no equation defines 'x'"),
        ("hidden y\ny = u", "needs an equation for an output"),
        ("y = f(u)\ndef f(x) = f(x)", "Line 2: A function may not call itself"),
        ("y = f(u)\ndef f(x) = x + v", "pass that to it"),
        ("y = u\ndef sin(x) = x", "cannot be called 'sin'"),
        ("y = f(u, u)\ndef f(x) = x", "takes 1"),
        ("y[k] = a*u[k]\nconst b = 1", "'a' needs its sample"),
        ("y[k] = a[k-1]\nparam a = 1", "'a' is a number"),
        ("d(y)/dx = u", "expected 'dt'"),
        ("d(y)/dt = delay(u, v)", "dead time"),
        ("d(y)/dt = delay(u, -1)", "dead time"),
        ("d(y)/dt = delay(u, 1e9)", "over the limit"),
        ("y[k] = delay(y, 0.5) + u[k]", "less than a sample"),
        ("d(y)/dt = u\noutput y in (3, 1)", "lower limit"),
        ("d(y)/dt = u\noutput y = 5 in (0, 1)", "within its limits"),
        ("y[k] = u[k]\ndisturbance y = 0", "above zero"),
        ("y[k] = u[k]\ndisturbance y = 1 ar (1.1)", "faster than a random walk"),
        ("y = u\nconst a = u", "should be a number"),
        ("y = u\nwarmup 1.5", "whole number"),
        ("y = u\ntank level = u", "line 2.*backticks"),
        ("unknown f\ny = f(u)", "Line 1: 'f' is unknown.*template="),
        (
            "def f0(x) = x*x\n"
            + "".join(f"def f{n + 1}(x) = f{n}(f{n}(x))\n" for n in range(20))
            + "y = f20(u)",
            "more than|nest",
        ),
    ],
)
def test_a_faulty_system_names_its_fault(text, cause):
    with pytest.raises(ValueError, match=cause):
        Model.parse(text)


def test_products_of_named_numbers_are_written_as_they_were_typed():
    line = "d(T)/dt = 0.5*a*b*Q/c - a*b*(T - 20)/c"
    assert Model.parse(line + "\nconst a = 1, b = 2, c = 3").plant().splitlines()[0] == line


def test_print_leads_with_the_plant():
    lines = str(EVERYTHING).splitlines()
    assert lines[0].startswith("d(level)/dt = 0.5*`in flow` - a*level**b")
    assert lines[-1] == "disturbance level = 0.1 ar (1.5, -0.5) ma (0.3)"


@pytest.mark.parametrize("name", SYSTEMS)
def test_each_equation_is_typeset_on_a_line_of_its_own(name):
    rows = SYSTEMS[name].latex().removeprefix(r"\begin{aligned}").removesuffix(r"\end{aligned}")
    assert rows.count("&=") >= len(SYSTEMS[name].equations)
    for row in rows.replace("[1ex]", "").split(r"\\"):
        MathTextParser("path").parse("$" + row.replace("&", "").replace(r"\le ", r"\leq ") + "$")


def test_only_rows_with_fractions_are_set_further_apart():
    assert r"\\[1ex]" in Model.parse("d(x)/dt = u - x; d(y)/dt = x - y").latex()
    assert "[1ex]" not in Model.parse("x[k] = u[k-1]; y[k] = x[k-1]").latex()
