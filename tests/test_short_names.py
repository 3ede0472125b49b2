from importlib import import_module

import pytest


@pytest.mark.parametrize(
    ("short", "place"),
    [
        ("analysis", "judging.analysis"),
        ("cases.wiener", "papers.cases.wiener"),
        ("expression.nodes", "model.expression.nodes"),
        ("methods.parts", "search.methods.parts"),
        ("methods.published", "papers.methods"),
        ("population", "search.population"),
        ("studies.claims", "papers.studies.claims"),
    ],
)
def test_a_short_name_is_the_module_itself(short, place):
    assert import_module(f"workbench.{short}") is import_module(f"workbench.{place}")


def test_a_name_that_does_not_exist_is_not_found():
    with pytest.raises(ModuleNotFoundError):
        import_module("workbench.cases.nothing")
