import math

import nbformat
import pytest

import workbench as wb
from widgets import notebook, record_notebook

SLACK = 2


def spare(model, data):
    return math.fabs(model.size - SLACK)


def replayed(text):
    """The variables that a notebook leaves, after all its cells have run."""
    variables = {}
    for cell in nbformat.reads(text, 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, variables)
    return variables


def test_a_record_repeats_every_kind_of_steering(search):
    search.prefer([wb.Goal("size", 12, 2), wb.Goal("rmse", math.inf)]).run(1)
    search.add("`$y_1$`[k] = 0.5*`$y_1$`[k-1] + 0.1*`<b>x</b>`[k-1]**2")
    search.set_objectives(["rmse", "size", wb.objectives.gain("<b>x</b>", sign="+")], ["lag"]).run(
        2
    )
    again = replayed(record_notebook(search))["search"]
    assert again.archive.to_frame().equals(search.archive.to_frame())
    assert list(map(str, again.log)) == list(map(str, search.log))


def test_a_record_brings_the_users_own_objective_along(search, monkeypatch):
    monkeypatch.setattr(notebook, "variables", lambda: {"spare": spare})
    monkeypatch.setattr(spare, "__module__", "__main__")
    search.set_objectives(["rmse", spare]).run(1)
    again = replayed(record_notebook(search))["search"]
    assert again.front.to_frame().equals(search.front.to_frame())


def test_a_record_fails_if_it_ends_on_another_front(search):
    with pytest.raises(RuntimeError, match="differs from the recorded"):
        replayed(record_notebook(search).replace("generations=3", "generations=1"))


def test_names_stay_text_in_a_record(fresh):
    text = record_notebook(fresh, "<script>\n# $a$ *b*")
    title = nbformat.reads(text, 4).cells[0].source.splitlines()[0]
    assert [part for part in ("<script>", "$", "*") if part in title] == []
    assert replayed(text)["search"].generation == 0


def test_a_record_repeats_a_search_on_a_template_with_its_loss():
    template = "unknown f\ny[k] = param(0.5)*y[k-1] + f(u[k-1])"
    data = wb.cases.load("narendra").train
    search = wb.Search(data, template=template, loss="absolute", seed=0).run(1)
    assert replayed(record_notebook(search))["search"].template == template
