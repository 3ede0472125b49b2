import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

from tests import oracle
from workbench import Model
from workbench.model.expression import printing
from workbench.model.expression.nodes import Number, Signal, call, size, summands, walk
from workbench.model.expression.simplifying import simplify_terms
from workbench.model.primitives import OPERATIONS

TABLE = oracle.random_table(12) - 0.8
NAMES = [
    *("N", "S", "E", "I", "lambda", "k", "exp", "FIC-101.PV", "Temp °C", "a_b%", "<b>x</b>"),
    *("a`b", "2nd", "$x$", r"\input{x}", "a^b~c#d&", "m²", "u[k-1]", " padded "),
]


def values(model):
    return oracle.column(model.expression, TABLE)


@settings(max_examples=120)
@given(st.lists(oracle.trees(), min_size=1, max_size=3))
def test_any_equation_parses_back_to_the_same_numbers(terms):
    model = Model.of("y", tuple(terms))
    again = Model.parse(model.equation())
    np.testing.assert_allclose(values(again), values(model), rtol=1e-11, atol=1e-13)
    assert again.size <= model.size == size(model.expression)


@settings(max_examples=120)
@given(st.lists(oracle.trees(), min_size=1, max_size=3))
def test_a_simplified_equation_parses_back_to_the_same_size(terms):
    model = Model.of("y", simplify_terms(terms))
    powers = [node for _, node in walk(model.expression) if node[0] == "pow"]
    assume(all(power.args[1][0] not in (2, 3) for power in powers))  # read as square and cube
    again = Model.parse(model.equation())
    assert again.size == model.size
    assert again.equation() == model.equation()


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_are_written_to_the_last_bit(value):
    model = Model.of("y", (Signal("u"), Number(value)), dynamic=False)
    assert Model.parse(model.equation()).terms == model.terms


@pytest.mark.parametrize(
    ("text", "nodes"),
    [("u", 1), ("-u", 2), ("u - v", 3), ("-2*u", 3), ("1 - 2*u**2", 6), ("u - tanh(-v)", 5)],
)
def test_size_counts_what_is_written(text, nodes):
    model = Model.parse(f"y = {text}")
    assert (model.size, model.equation()) == (nodes, f"y = {text}")


@given(st.text(min_size=1).filter(lambda name: name != "y") | st.sampled_from(NAMES))
def test_any_name_parses_back(name):
    for dynamic in (True, False):
        for model in (
            Model.of("y", (Signal(name),), dynamic),
            Model.of(name, (Signal("y"),), dynamic),
        ):
            assert Model.parse(model.equation()) == model


def typeset(latex):
    MathTextParser("path").parse(f"${latex}$")


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_latex_of_each_operation_typesets(name):
    args = [Signal("u", 1), Number(2e-7), Number(3.0)][: OPERATIONS[name].arity]
    typeset(printing.latex(True, 4).write(call("square", call(name, *args))))


@pytest.mark.parametrize("name", NAMES)
def test_no_character_of_a_name_is_a_latex_command(name):
    latex = printing.latex_name(name)
    typeset(latex.replace(r"\&", ""))  # which LaTeX has, and matplotlib lacks
    escapes = r"\\text\{[^#$%&_{}\\^~]*\}|\\[#$%&_{}]|\{(\\backslash |\\wedge |\\sim |<|>)\}"
    assert re.fullmatch(f"[A-Za-z]|({escapes})+", latex)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("2*3**u", r"2 \cdot {3}^{u}"),
        ("(u/v)**2", r"{\left(\frac{u}{v}\right)}^2"),
        ("1 - 2.5e-7*u", r"1 - 2.5 \times 10^{-7} \, u"),
    ],
)
def test_latex_reads_one_way_only(text, latex):
    assert printing.latex(False, 4).write(Model.parse(f"y = {text}").expression) == latex


def test_a_long_equation_is_broken_into_lines_that_keep_their_signs():
    model = Model.parse("y[k] = 1" + "".join(f" - 0.125*u[k-{lag}]" for lag in range(1, 21)))
    first, *rest = model.latex().split(r" \\ &\quad ")
    assert first.startswith(r"\begin{aligned} y[k] &= 1 - 0.125")
    assert rest
    assert all(line.startswith(" - 0.125") for line in rest)
    assert model.latex().count(" - ") == len(summands(model.expression)) - 1
