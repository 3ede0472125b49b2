import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import workbench as wb
from workbench.model.primitives import PRIMITIVES
from workbench.papers.studies.pages import page


def rendered(text="", **data):
    shown = new_output("display_data", {kind.replace("_", "/"): it for kind, it in data.items()})
    cells = [new_markdown_cell(text), new_code_cell("secret = 1", outputs=[shown] * bool(data))]
    return BeautifulSoup(page(new_notebook(cells=cells)), "html.parser")


def test_formulae_are_typeset_and_code_is_left_out():
    soup = rendered("# A & B\nWith $a_1 < b$ and `$c$`:\n\n$$\\frac{x}{y}$$")
    assert [each["display"] for each in soup.select("math")] == ["inline", "block"]
    assert soup.mfrac.get_text() == "xy"
    assert soup.math.get_text() == "a1<b"
    assert (soup.code.string, soup.title.string) == ("$c$", "A & B")
    assert "secret" not in str(soup)


@pytest.mark.parametrize(
    "name", ["<b>flow</b>", "cost in $", "a & b_c", "50% {open}", "°C ~ x^2\\"]
)
def test_a_columns_name_stays_text_in_an_equation(name):
    soup = rendered(text_latex=wb.Model.parse(f"y[k] = 2*`{name}`[k-1]")._repr_latex_())
    shown = "".join(soup.math.get_text().split()).replace("∼", "~").replace("∧", "^")
    assert shown.replace("∖", "\\") == f"y[k]=2{name.replace(' ', '')}[k−1]"
    assert soup.b is None


def test_every_primitive_is_typeset_over_several_lines():
    calls = [
        f"{name}({', '.join(['u[k]'] * each.arity)})"
        for name, each in PRIMITIVES.items()
        if name not in ("add", "sub", "mul", "div", "pow", "neg", "square", "cube")
    ]
    model = wb.Model.parse(f"y[k] = 1e-9*lowpass(u[k], 3)**2.5 / u[k-1] + {' + '.join(calls)}")
    soup = rendered(text_latex=model._repr_latex_())
    assert len(soup.select("mtr")) > 1
    assert not set(soup.math.get_text()) & set("\\&$")


def test_the_space_between_a_systems_rows_leaves_no_text():
    soup = rendered(text_latex=wb.Model.parse("d(x)/dt = u - x; d(y)/dt = x")._repr_latex_())
    assert ["".join(row.get_text().split()) for row in soup.select("mtr")] == [
        "dxdt=u−x",
        "dydt=x",
    ]


def test_dollar_signs_in_a_table_are_not_a_formula():
    soup = rendered(text_html="<table><tr><td>from $5 to $6</td></tr></table>")
    assert soup.td.string == "from $5 to $6"
