from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench import cases
from workbench.fitting.problem import Problem
from workbench.model.simulation import estimated
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.multigene import domains, moves
from workbench.search.methods.multigene.anatomy import Anatomy
from workbench.search.methods.multigene.genes import Genes
from workbench.search.methods.multigene.screening import Context

PROBLEM = Problem(cases.load("narendra").train)
GENES = Genes(PROBLEM, Grammar(wb.method().primitives), seed=0)
PARENT = "y[k] = 0.3 + 0.4*y[k-1] + 0.9*u[k-1] + 0.5*tanh(0.2*(lowpass(u[k-2], 3) - 2))*y[k-2]"


@given(st.integers(0, 10_000), st.booleans())
def test_a_draft_is_the_same_model_as_program_and_as_tidied_terms(seed, contrary):
    parent = Anatomy(wb.Model.parse(PARENT).terms, PROBLEM, 0.0)
    with np.errstate(all="ignore"):
        for draft in moves.drafts(parent, Context(GENES, parent, [], contrary, 0, Random(seed))):
            assert (draft.program.code == PROBLEM.assemble(draft.terms).code).all()
            records = PROBLEM.sample._replace(segments=np.array([[0, 0, 40]]))
            settled = PROBLEM.assemble(draft.settled(draft.program.values))
            ours, theirs = (estimated(each, records)[0, :40] for each in (draft.program, settled))
            if np.abs(ours).max() < 1e3:
                assert theirs == pytest.approx(ours, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "defined"),
    [
        ("u[k]/(1 + 2*y[k-1]**2)", True),
        ("u[k]/(1 - 2*y[k-1]**2)", False),
        ("1/u[k]", False),
        ("1/flow[k] + log(flow[k] + u[k]**2)", True),
        ("sqrt(abs(y[k-1]))", True),
        ("sqrt(y[k-1])", False),
        ("log(abs(u[k]))", False),
        ("lowpass(u[k], 5)", True),
    ],
)
def test_only_forms_that_cannot_leave_their_domain_are_bred(text, defined):
    node = wb.Model.parse(f"y[k] = {text}").expression
    assert domains.is_defined(node, {"flow"}, "y") == defined


@pytest.mark.parametrize("primitives", [[], ["mul"], ["tanh", "lowpass"], ["sin", "pow"]])
def test_models_use_only_the_primitives_given(primitives):
    method = wb.method(primitives=primitives)
    search = wb.Search(PROBLEM.data, method=method, seed=0).run(2)
    text = " ".join(model.equation() for model in search.archive)
    assert not [
        name for name in {"tanh", "ramp", "min", "lowpass", "exp"} - set(primitives) if name in text
    ]
    assert len(search.front) > 1
