"""C and Structured Text take one sample at a time, and must behave alike."""

import ctypes
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from tests import oracle
from tests.export.controller import FunctionBlock
from tests.export.trials import UNDEFINED, assert_close, awkward, trials
from workbench import Model
from workbench.export.step import Step
from workbench.model.expression.nodes import Number, Signal, call
from workbench.model.primitives import OPERATIONS

GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")

PLANT = Model.parse("y[k] = 0.5*y[k-2] + lowpass(sqrt(u[k]), 4) + 0.3*v[k-1]")

TRAPS = ["N", "n", "FIC-101.PV", "_", "Temp °C", "two\nlines", "a *) b (* c", "it's {0}"]

DRIVER = """
void run(int rows, const double *inputs, const double *measured, double *outputs) {
    MODEL_state s;
    for (int k = 0; k < rows; k++) {
        MODEL_inputs in;
        memcpy(&in, inputs + k*WIDTH, WIDTH*sizeof(double));
        outputs[2*k] = k == 0 ? INIT : isnan(measured[k]) ? MODEL_step(&s, &in) : TRACK;
        outputs[2*k + 1] = s.fault;
    }
}
"""


def in_c(folder, models):
    """For each model, a function from (inputs, measured) to (outputs, faults)."""
    parts = []
    for number, model in enumerate(models):
        name = Step.of(model).name
        calls = ["MODEL_init(&s, &in, measured[k])", "MODEL_track(&s, &in, measured[k])"]
        init, track = calls if model.dynamic else ["MODEL_init(&s, &in)", "MODEL_step(&s, &in)"]
        driver = DRIVER.replace("INIT", init).replace("TRACK", track).replace("MODEL", name)
        driver = driver.replace("WIDTH", str(len(model.inputs))).replace("run", f"{name}_run")
        parts.append(re.sub(rf"\b{name}_", f"m{number}_", model.export("c") + driver))
    (folder / "models.c").write_text("".join(parts), encoding="utf-8")
    build = [*GCC, "-shared", "-fPIC", "models.c", "-o", "models.so", "-lm"]
    subprocess.run(build, cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "models.so"))

    def runner(number):
        def run(inputs, measured):
            arrays = np.ascontiguousarray(inputs), measured, np.empty((len(measured), 2))
            library[f"m{number}_run"](len(measured), *(each.ctypes for each in arrays))
            return arrays[2].T

        return run

    return map(runner, range(len(models)))


def in_structured_text(_, models):
    def runner(model):
        block, step = FunctionBlock(model.export("st")), Step.of(model)

        def run(inputs, measured):
            outputs = []
            for k, (row, value) in enumerate(zip(inputs, measured, strict=True)):
                wired = {each.name: cell for each, cell in zip(step.inputs, row, strict=True)}
                if model.dynamic:
                    track = not np.isnan(value)
                    wired |= {"measured": value if track else 1e9, "track": track, "restart": not k}
                block(**wired)
                outputs.append(
                    [block.variables[name.lower()] for name in (step.output.name, "fault")]
                )
            return np.transpose(outputs)

        return run

    return map(runner, models)


def sampled(run, model, table, warmup):
    measured = table[model.output].where(np.arange(len(table)) < warmup).to_numpy(copy=True)
    return run(table[list(model.inputs)].to_numpy(float), measured)


def assert_equals_simulate(run, model, table):
    table = table.copy()
    table.iloc[[2, 3], -1] = np.nan
    for warmup in (1, 9) if model.output_lags else (0, 1, 9):
        outputs, faults = sampled(run, model, table, warmup)
        assert not faults.any()
        assert_close(outputs, model.simulate(table, warmup))


@needs_gcc
def test_c_equals_simulate(tmp_path):
    models = [model for model, _ in trials(2)]
    for run, (model, table) in zip(in_c(tmp_path, models), trials(2), strict=True):
        assert_equals_simulate(run, model, table)


def every_operation():
    """One model for all of them, as the parser takes a second over each."""
    u, v = call("mul", Number(1e-5), Signal("u", 1)), Signal("v")
    terms = [call("mul", Number(0.5), Signal("y", 2))]
    for name, operation in OPERATIONS.items():
        rest = (Number(3.0), Number(7.0)) if name in oracle.FILTERS else (v,)
        terms.append(call("mul", Number(-1e-5), call(name, *(u, *rest)[: operation.arity])))
    return Model.of("y", tuple(terms)), oracle.random_table(40) * [1e5, 1, 1e-3]


@pytest.mark.parametrize(("model", "table"), [every_operation(), *trials()[-7:-1], awkward(TRAPS)])
def test_structured_text_parses_and_equals_simulate(model, table):
    (run,) = in_structured_text(None, [model])
    assert_equals_simulate(run, model, table)


@pytest.fixture(scope="module", params=[pytest.param(in_c, marks=needs_gcc), in_structured_text])
def build(request, tmp_path_factory):
    return lambda models: request.param(tmp_path_factory.mktemp("build"), models)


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


def test_a_model_that_feeds_back_waits_for_a_measurement(plant):
    table = oracle.random_table(20)
    table.loc[:2, "y"] = np.nan
    outputs, faults = plant(table, 4)
    assert np.flatnonzero(faults).tolist() == [0, 1, 2]
    assert_close(outputs[3:], PLANT.simulate(table[3:], 1))


def test_no_function_hides_an_undefined_value(build):
    models = [Model.parse(text) for text in UNDEFINED]
    for run in build(models):
        _, faults = run(np.array([[1.0], [-1.0], [1.0]]), np.array([1, np.nan, np.nan]))
        assert faults.tolist() == [0, 1, 0]


@needs_gcc
def test_the_c_file_is_its_own_header(tmp_path):
    (tmp_path / "plant.c").write_text(replace(PLANT, period=5).export("c"))
    (tmp_path / "main.c").write_text(
        '#define DECLARATIONS_ONLY\n#include "plant.c"\n'
        "int main(void) { model_y_state s; model_y_inputs in = {.in_u = 1, .in_v = 1};\n"
        "return (int)model_y_init(&s, &in, 42.0); }\n"
    )
    subprocess.run(
        [*GCC, "-O2", "main.c", "plant.c", "-lm", "-o", "main"], cwd=tmp_path, check=True
    )
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 42
