import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from tests.export.trials import (
    GROWING,
    SYSTEMS,
    UNDEFINED,
    assert_close,
    has_rest,
    step_table,
    system,
    trials,
    with_gaps,
    with_holes,
)
from workbench import DivergenceError, Model

pytestmark = pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")

DRIVER = """
runs = load('runs.mat');
outputs = {};
for i = 1:numel(runs.files)
    names = jsondecode(runs.names{i});
    data = struct();
    for j = 1:numel(names)
        data.(names{j}) = runs.tables{i}(:, j);
    end
    warmup = num2cell(runs.warmups{i});
    try
        outputs{i} = feval(runs.files{i}, data, warmup{:});
    catch failure
        outputs{i} = failure.message;
    end
end
save('-v6', 'outputs.mat', 'outputs');
"""


def in_octave(folder, runs):
    """The output, or else the error message, of each (model, table, warmup)."""
    files = {model: f"export{i}" for i, (model, _, _) in enumerate(runs)}
    for model, file in files.items():
        (folder / f"{file}.m").write_text(model.export("matlab"), encoding="utf-8")
    columns = {
        "files": [files[model] for model, _, _ in runs],
        "names": [json.dumps(list(table)) for _, table, _ in runs],
        "tables": [table.to_numpy(float) for _, table, _ in runs],
        "warmups": [np.array([] if warmup is None else [warmup], float) for _, _, warmup in runs],
    }
    savemat(folder / "runs.mat", {key: np.fromiter(each, object) for key, each in columns.items()})
    subprocess.run(["octave-cli", "--norc", "--eval", DRIVER], cwd=folder, check=True)
    return list(loadmat(folder / "outputs.mat", squeeze_me=True)["outputs"])


def test_it_equals_simulate_for_any_warm_up_and_any_holes(tmp_path):
    runs = [
        (model, rows, warmup)
        for model, table in trials()
        for rows, warmup in [(table, None), (table, 0), (with_holes(table), 6)]
    ]
    for found, (model, table, warmup) in zip(in_octave(tmp_path, runs), runs, strict=True):
        assert not isinstance(found, str), (model, found)
        assert_close(found, model.simulate(table, warmup))


def test_a_system_equals_simulate_with_gaps_in_each_output(tmp_path):
    runs = [
        (model, rows, warmup)
        for model, table in map(system, SYSTEMS)
        for rows, warmup in [(table, None), (table, 0), (with_gaps(model, table)[1:], 14)]
        if warmup != 0 or has_rest(model)
    ]
    for found, (model, table, warmup) in zip(in_octave(tmp_path, runs), runs, strict=True):
        assert not isinstance(found, str), (model, found)
        assert_close(found, model.simulate(table, warmup))


def test_it_tells_divergence_from_growth_as_simulate_does(tmp_path):
    runs = [(Model.parse(text), step_table(200), None) for text in GROWING]
    for found, (model, table, _) in zip(in_octave(tmp_path, runs), runs, strict=True):
        try:
            assert_close(found, model.simulate(table))
        except DivergenceError as own:
            row = int(str(own).partition(",")[0].split()[-1])
            assert f"diverges at row {row + 1}," in found


def test_a_value_outside_a_domain_is_an_error_and_never_complex(tmp_path):
    table = pd.DataFrame({"u": [1, 1, -1, 1], "y": 1})
    runs = [(Model.parse(text), table, 1) for text in [*UNDEFINED, "y = log(u)"]]
    assert all("diverges at row 3" in found for found in in_octave(tmp_path, runs))


def test_columns_go_by_name_or_alias_and_bad_input_is_named(tmp_path):
    model = Model.parse("y[k] = y[k-1] + `FIC-101.PV`[k]")
    table = pd.DataFrame({"out_y": 5, "in_FIC_101_PV": [1, 2, 3]})
    runs = [
        (model, table, 1),
        (model, table[["out_y"]], 1),
        (model, table, 0),
        (model, table, -1),
        (model, table * np.inf, 1),
    ]
    good, *messages = in_octave(tmp_path, runs)
    assert good.tolist() == [5, 7, 10]
    causes = ["no column 'FIC-101.PV'", "no steady state", "whole number", "infinite at row 1"]
    assert [cause in found for cause, found in zip(causes, messages, strict=True)] == [True] * 4
