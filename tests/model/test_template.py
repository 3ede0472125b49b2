"""Reading a template, and refusing a bad one before any search."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.model.notation import Shape
from workbench.model.template import Template

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.uniform(1, 2, (60, 3)), columns=["inflow", "valve", "level"])
DATA = wb.Dataset(TABLE, ["inflow", "valve"], "level")
BALANCE = "d(level)/dt = inflow - f(level)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"unknown f\n\n{BALANCE} - leak", "Line 3: 'leak' is not defined"),
        (f"unknown f\n{BALANCE}*Valve", "Line 2: .*Did you mean 'valve'"),
        ("unknown f\nhidden z\nz = f(z)\nd(level)/dt = z", "Line 3: .*algebraic loop"),
        (f"unknown f\nparam a = 5 in (0, 1)\n{BALANCE}/a", r"Line 2: 'a' must start within \(0, 1"),
        (f"unknown f\n{BALANCE}\noutput level = 3 in (0, 1)", "Line 2: 'level' must start within"),
        (f"unknown f\n{BALANCE}\nd(z)/dt = level - z", "Line 3: Nothing observes the state 'z'"),
        (f"unknown f\nparam valve\n{BALANCE}*valve", "Line 2: 'valve' is an input of the data too"),
        (f"unknown f, g\n{BALANCE}", "Line 1: The unknown 'g' is not used"),
        (f"unknown f, g\n{BALANCE} - g", "Line 2: The unknown 'g' needs its arguments"),
        (f"unknown f\n{BALANCE} - f(level, valve)", "line 2 .*f takes 1 argument"),
        (f"unknown f convex\n{BALANCE}", "line 1 .*one of the shapes"),
        (f"unknown f increasing in x\n{BALANCE}", "line 1 .*name the arguments first"),
        (f"unknown exp\n{BALANCE}", "line 1 .*there is a function 'exp' already"),
        (f"param a\n{BALANCE}", "line 2 .*an `unknown` line"),
        ("unknown f\nd(h)/dt = inflow - f(h)", "Line 2: .*no equation for .* 'level'"),
        (f"unknown f\n{BALANCE}\nvalve = 2*level", "Line 3: 'valve' is an input of the data"),
        (f"unknown f\nhidden level\n{BALANCE}\nz = level", "Line 3: 'level' is a measured output"),
    ],
)
def test_a_bad_template_is_refused_with_its_line(text, message):
    with pytest.raises(ValueError, match=message):
        wb.Search(DATA, template=text)


def test_a_dynamic_template_is_refused_on_steady_states_and_by_other_methods():
    with pytest.raises(ValueError, match="Line 2: 'level' is dynamic"):
        wb.Search(
            wb.Dataset(TABLE, output="level", dynamic=False), template=f"unknown f\n{BALANCE}"
        )
    with pytest.raises(ValueError, match="Only the default method"):
        wb.Search(
            DATA,
            template=f"unknown f\n{BALANCE}",
            method=sorted(wb.METHODS.keys() - {"default"})[0],
        )


@pytest.mark.parametrize(
    "line",
    [
        "unknown f increasing and zero at zero, g(a, b) decreasing in b",
        "unknown f: increasing, zero at zero\nunknown g(a, b) is decreasing in b",
    ],
)
def test_shapes_are_read_however_they_are_listed(line):
    template = Template.read(f"{line}\n{BALANCE}*g(valve, level)", DATA)
    assert template.shapes == {
        "f": [Shape("increasing"), Shape("zero at zero")],
        "g": [Shape("decreasing", 1)],
    }
    assert [each.arguments for each in template.system.functions] == [("level",), ("a", "b")]


def test_only_found_parts_count_towards_the_size_and_the_text_says_which():
    text = f"{BALANCE} - g(valve)\ndef f(x) = 0.3*sqrt(x)\ndef g(x) = const(0)"
    model = wb.Model.parse(f"{text}\nfound f, g")
    assert (wb.Model.parse(text).size, model.size) == (12, 4)
    assert wb.Model.parse(model.equation()) == model == wb.Model.from_dict(model.to_dict())
