"""C, Structured Text and Python's `step` take one sample at a time, and must behave alike."""

import ctypes
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import count

import blark
import numpy as np
import pandas as pd
import pytest

from tests import oracle
from tests.export.controller import FunctionBlock
from tests.export.trials import (
    SYSTEMS,
    UNDEFINED,
    assert_close,
    awkward,
    has_rest,
    system,
    trials,
    with_gaps,
)
from workbench import Model
from workbench.export.layout import StateLayout
from workbench.model.expression.nodes import Number, Signal, call
from workbench.model.primitives import OPERATIONS

GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")

PLANT = Model.parse("y[k] = 0.5*y[k-2] + lowpass(sqrt(u[k]), 4) + 0.3*v[k-1]")

TRAPS = ["N", "n", "FIC-101.PV", "_", "Temp °C", "two\nlines", "a *) b (* c", "it's {0}"]

DRIVER = """
void MODEL_run(int rows, const double *inputs, const double *measured, double *outputs) {
    static MODEL_state s;
    for (int k = 0; k < rows; k++) {
        MODEL_inputs in;
        RESULT seen, out;
        bool any = false;
        memcpy(&in, inputs + k*WIDTH, WIDTH*sizeof(double));
        memcpy(&seen, measured + k*COUNT, sizeof seen);
        for (int j = 0; j < COUNT; j++) any = any || !isnan(measured[k*COUNT + j]);
        out = k == 0 ? INIT : any ? TRACK : MODEL_step(&s, &in);
        memcpy(outputs + k*(COUNT + 1), &out, sizeof out);
        outputs[k*(COUNT + 1) + COUNT] = s.fault;
    }
}
"""


def in_c(folder, models):
    """For each model, a function from (inputs, measured) to rows of its outputs and its fault."""
    parts = []
    for number, model in enumerate(models):
        name, several = StateLayout(model).name, len(model.outputs) > 1
        words = {
            "INIT": f"MODEL_init(&s, &in{', seen' * model.dynamic})",
            "TRACK": "MODEL_track(&s, &in, seen)" if model.dynamic else "MODEL_step(&s, &in)",
            "RESULT": "MODEL_outputs" if several else "double",
            **{"WIDTH": len(model.inputs), "COUNT": len(model.outputs), "MODEL": name},
        }
        driver = DRIVER
        for word, text in words.items():
            driver = driver.replace(word, str(text))
        parts.append(re.sub(rf"\b{name}_", f"m{number}_", model.export("c") + driver))
    (folder / "models.c").write_text("".join(parts), encoding="utf-8")
    build = [*GCC, "-shared", "-fPIC", "models.c", "-o", "models.so", "-lm"]
    subprocess.run(build, cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "models.so"))

    def runner(number):
        def run(inputs, measured):
            result = np.empty(np.add(measured.shape, [0, 1]))
            arrays = np.ascontiguousarray(inputs), np.ascontiguousarray(measured), result
            library[f"m{number}_run"](len(measured), *(each.ctypes for each in arrays))
            return result

        return run

    return map(runner, range(len(models)))


def in_structured_text(_, models):
    def runner(model):
        block, layout = FunctionBlock(model.export("st")), StateLayout(model)
        stems = [each.stem for each in layout.outputs]

        def sample(k, row, seen):
            wired = {f"in_{each.stem}": x for each, x in zip(layout.inputs, row, strict=True)}
            if model.dynamic:
                wired |= {"track": not np.isnan(seen).all(), "restart": not k}
                for stem, value in zip(stems, seen, strict=True):
                    wired["measured" + f"_{stem}" * (len(stems) > 1)] = np.nan_to_num(value, nan=9)
                    wired |= {f"missing_{stem}": np.isnan(value)} if stems[1:] else {}
            block(**wired)
            return [*(block[f"out_{stem}"] for stem in stems), block["fault"]]

        return lambda inputs, measured: np.array([*map(sample, count(), inputs, measured)])

    return map(runner, models)


def in_python(_, models):
    def runner(model):
        module = {}
        exec(model.export("python"), module)

        def run(inputs, measured):
            state, named = (
                module["State"](),
                [dict(zip(model.inputs, x, strict=True)) for x in inputs],
            )
            samples = zip(named, measured, strict=True)
            return np.array([np.append(module["step"](state, *x), state.fault) for x in samples])

        return run

    return map(runner, models)


def sampled(run, model, table, warmup):
    """The outputs, shaped as `simulate` gives them, and the faults."""
    measured = table[list(model.outputs)].to_numpy(copy=True)
    measured[warmup:] = np.nan
    result = run(table[list(model.inputs)].to_numpy(float), measured)
    return result[:, :-1].squeeze(), result[:, -1]


def assert_equals_simulate(run, model, table):
    for rows, warmup in [(table, 0), (table, 1), (table, 9), (with_gaps(model, table), 14)]:
        outputs, faults = sampled(run, model, rows, warmup)
        if warmup or has_rest(model):
            assert not faults.any(), model
            assert_close(outputs, model.simulate(rows, warmup))


def every_operation():
    """A model that holds all of them."""
    u, v = call("mul", Number(1e-5), Signal("u", 1)), Signal("v")
    terms = [call("mul", Number(0.5), Signal("y", 2))]
    for name, operation in OPERATIONS.items():
        rest = (Number(3.0), Number(7.0)) if name in oracle.FILTERS else (v,)
        terms.append(call("mul", Number(-1e-5), call(name, *(u, *rest)[: operation.arity])))
    return Model.of("y", tuple(terms)), oracle.random_table(40) * [1e5, 1, 1e-3]


LANGUAGES = [pytest.param(in_c, marks=needs_gcc), in_structured_text, in_python]


@pytest.fixture(scope="module", params=LANGUAGES)
def build(request, tmp_path_factory):
    return lambda models: request.param(tmp_path_factory.mktemp("build"), models)


def test_one_equation_equals_simulate(build):
    cases = [every_operation(), *trials()[:-1], awkward(TRAPS)]
    for run, (model, table) in zip(build([model for model, _ in cases]), cases, strict=True):
        assert_equals_simulate(run, model, table)


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_equals_simulate(build, name):
    model, table = system(name)
    assert_equals_simulate(*build([model]), model, table)


def test_sparse_measurements_are_followed_as_closely_as_the_free_run(build):
    model = Model.parse("y[k] = 1.7*y[k-1] - 0.72*y[k-2] + 0.02*u[k-1]")
    table = pd.DataFrame({"u": np.repeat([2.0, 1, 3, 1.5, 2.5], 40)})
    truth = model.simulate(table, 0)
    table["y"] = (truth + np.random.default_rng(0).normal(0, 1e-3, len(table)))[::5]
    outputs, faults = sampled(*build([model]), model, table, len(table))
    assert not faults.any()
    assert np.abs(outputs - truth).max() < 0.01


def test_an_estimate_that_goes_astray_is_doubted_as_simulate_doubts_it(build):
    model, table = system("y[k] = lowpass(u[k], 20)**2\nrange u in (0.5, 1.5), y in (0.8, 1.2)")
    table.loc[15:, "y"] += 1
    outputs = sampled(*build([model]), model, table, 18)[0]
    assert_close(outputs, model.simulate(table, 18))


def test_a_measurement_beyond_the_limit_is_still_taken_as_known(build):
    model = Model.parse(
        "output y in (0, 1.6)\ny[k] = 0.3*y[k-1] + 0.3*y[k-2] + 0.5*u[k]\nnoise y = 0.1"
    )
    table = oracle.random_table(9).assign(y=[1.4, 1.5, 1.9, 1.2, *[np.nan] * 5])
    outputs = sampled(*build([model]), model, table, 4)[0]
    assert_close(outputs, model.simulate(table, 4))
    assert_close(outputs, model.simulate(table, 9))


def test_numbers_beyond_single_precision_keep_their_values(build):
    model = Model.parse("y = 1e-60*(u*-3e70*u) + 1e10/(1e-45*v*1e45)")
    table = oracle.random_table(5)
    assert_close(sampled(*build([model]), model, table, 0)[0], model.simulate(table))


@pytest.mark.parametrize("size", [1e20, 1e45])
def test_signals_and_variances_beyond_single_precision_are_finite(build, size):
    model, table = system(f"y[k] = 0.5*y[k-1] + lowpass({size}*u[k], 3)")
    assert_equals_simulate(*build([model]), model, table)


def test_a_long_free_run_does_not_shut_out_later_measurements(build):
    model = Model.parse(
        "hidden x = 0.3\nx[k] = 3.9*x[k-1]*(1 - x[k-1])\ny = x\ndisturbance y = 1e-4"
    )
    (run,) = build([model])
    measured = np.full((1000, 1), np.nan)
    measured[-12, 0] = 0.9 * run(np.empty((1000, 0)), measured)[-12, 0]
    for k in range(-11, -1):
        measured[k] = 3.9 * measured[k - 1] * (1 - measured[k - 1])
    last = run(np.empty((1000, 0)), measured)[-1]
    assert last.tolist() == pytest.approx(
        [3.9 * measured[-2, 0] * (1 - measured[-2, 0]), 0], abs=0.01
    )


@pytest.fixture(scope="module")
def plant(build):
    (run,) = build([PLANT])
    return lambda table, warmup: sampled(run, PLANT, table, warmup)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_a_bad_sample_raises_the_flag_and_changes_nothing(plant, bad):
    table = oracle.random_table(30)
    table.loc[[4, 12], "u"] = bad
    outputs, faults = plant(table, 8)
    assert np.flatnonzero(faults).tolist() == [4, 12]
    assert outputs[[4, 12]].tolist() == outputs[[3, 11]].tolist()
    without = table.drop(index=[4, 12]).reset_index(drop=True)
    assert_close(np.delete(outputs, [4, 12]), PLANT.simulate(without, 7))


def test_a_lagged_input_is_checked_as_it_arrives(plant):
    table = oracle.random_table(9)
    table.loc[5, "v"] = np.nan
    assert np.flatnonzero(plant(table, 1)[1]).tolist() == [5]


def test_it_starts_from_the_measurement_even_if_the_first_inputs_are_bad(plant):
    table = oracle.random_table(9).assign(y=70.0)
    table.loc[0, "u"] = np.nan
    outputs, faults = plant(table, 2)
    assert (outputs[:2].tolist(), faults[:2].tolist()) == ([70, 70], [1, 0])


def test_a_model_with_no_rest_waits_for_a_measurement(build):
    model, table = system("integrator")
    table.loc[:2, "y"] = np.nan
    outputs, faults = sampled(*build([model]), model, table, 9)
    assert np.flatnonzero(faults).tolist() == [0, 1, 2]
    assert_close(outputs[3:], model.simulate(table[3:], 6))


def test_no_function_hides_an_undefined_value(build):
    models = [Model.parse(text) for text in UNDEFINED]
    for run in build(models):
        result = run(np.array([[1.0], [-1.0], [1.0]]), np.array([[1], [np.nan], [np.nan]]))
        assert result[:, 1].tolist() == [0, 1, 0]


@needs_gcc
def test_the_c_file_is_its_own_header(tmp_path):
    (tmp_path / "plant.c").write_text(replace(PLANT, period=5).export("c"))
    (tmp_path / "main.c").write_text(
        '#define DECLARATIONS_ONLY\n#include "plant.c"\n#include "plant.c"\n'
        "int main(void) { model_y_state s; model_y_inputs in = {.in_u = 1, .in_v = 1};\n"
        "return (int)model_y_init(&s, &in, 42.0); }\n"
    )
    subprocess.run(
        [*GCC, "-O2", "main.c", "plant.c", "-lm", "-o", "main"], cwd=tmp_path, check=True
    )
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 42


@needs_gcc
def test_the_c_file_may_be_included_twice_and_shows_its_hidden_states(tmp_path):
    model, table = system("tanks")
    (tmp_path / "plant.c").write_text(model.export("c"))
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "plant.c"\n#include "plant.c"\n'
        "int main(void) { model_y_state s; model_y_inputs in = {.in_u = 0.5};\n"
        'model_y_init(&s, &in, NAN); printf("%.17g", s.hidden_upper); }\n'
    )
    subprocess.run([*GCC, "-O2", "main.c", "-lm", "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "main"], text=True)
    assert float(printed) == pytest.approx(model.states(table.assign(u=0.5), 0).upper[0])


@pytest.mark.parametrize("text", ["y[k] = lowpass(u[k], 3)", "y[k] = tanh(y[k-1]) - 0.5*u[k-1]"])
def test_an_independent_parser_reads_the_structured_text(text):
    assert blark.parse_source_code(Model.parse(text).export("st")).exception is None


@pytest.mark.parametrize(
    ("declared", "statement"),
    [
        ("x : LREAL := 1.0E308;", "x := x;"),
        ("x : LREAL;", "x := LREAL#1.0E308;"),
        ("x : LREAL;", "x := 1.0;"),
        ("x : LREAL; i : INT;", "x := x*i;"),
        ("i : INT;", "FOR i := 1 TO 1 BY -1 DO i := i; END_FOR;"),
        ("x : ARRAY[0..1] OF LREAL;", "x[2] := x[1];"),
        ("x : ARRAY[0..1, 0..2] OF LREAL;", "IF FALSE THEN x[2, 1] := x[1, 2]; END_IF;"),
        ("x : ARRAY[0..1, 0..2] OF LREAL;", "IF FALSE THEN x[1] := x[1, 2]; END_IF;"),
        *((f"i, {name} : INT;", "i := 1;") for name in ("I", "step", "dt", "n", "a__b", "a_")),
    ],
)
def test_the_interpreter_refuses_what_a_controller_might(declared, statement):
    block = "FUNCTION_BLOCK f VAR {} END_VAR {} END_FUNCTION_BLOCK".format
    FunctionBlock(block("i : INT;", "i := 1;"))()
    with pytest.raises(AssertionError):
        FunctionBlock(block(declared, statement))()
