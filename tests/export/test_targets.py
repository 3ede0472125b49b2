import math
import re

import pytest
from matplotlib.mathtext import MathTextParser

from tests.export.trials import with_units
from workbench import Model
from workbench.export import TARGETS
from workbench.model import primitives
from workbench.model.expression.nodes import Signal, call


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


@pytest.mark.parametrize(
    ("target", "spelling"),
    [
        ("python", "np.atan(in_u[k])/2.0"),
        ("c", "atan(in->in_u)/2.0"),
        ("st", "ATAN(in_u)/LREAL#2.0"),
        ("matlab", "atan(in_u(k)) ./ 2.0"),
    ],
)
def test_a_new_primitive_is_spelt_by_its_definition_or_its_name(monkeypatch, target, spelling):
    for name, definition in [("atan", None), ("knee", "atan(a)/2")]:
        new = primitives.Primitive(name, None, (None,), name + "({})", definition)
        monkeypatch.setitem(primitives.PRIMITIVES, name, new)
        monkeypatch.setitem(primitives.OPERATIONS, name, new)
    assert spelling in Model.of("y", (call("knee", Signal("u")),)).export(target)


def test_latex_defines_what_a_reader_cannot_know():
    text = Model.parse("y[k] = lowpass(ramp(u[k]), 5) + lowpass(u[k-1]**2, 5)").export("latex")
    definitions = text.splitlines()[2:-2]
    assert [re.search(r"\{(\w+)\}", line)[1] for line in definitions] == ["ramp", "lowpass"]
    assert rf"{math.exp(-1 / 5)} \, z[k-1]" in definitions[1]
    for line in definitions:
        MathTextParser("path").parse(f"${line.removesuffix(' ' + 2 * chr(92))}$")
