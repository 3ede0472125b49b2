from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter

from workbench.papers.cases import CASES, column, load
from workbench.papers.cases.__main__ import write_tables

PUBLISHED_ROWS = {
    "static": (100, 100),
    "narendra": (200, 200),
    "narendra_delay": (200, 200),
    "wiener": (130, 130),
    "column": (150, 50),
    "extruder": (100, 100),
    "extruder_dynamic": (400, 195),
    "level": (500, 500),
}


@pytest.mark.parametrize("name", CASES)
def test_a_case_has_the_published_rows_and_keeps_its_test_set_apart(name):
    case = load(name)
    assert (len(case.train), len(case.validation)) == PUBLISHED_ROWS[name]
    assert np.array_equal(
        case.data.signals, np.hstack([case.train.signals, case.validation.signals])
    )
    assert list(case.data.bounds[1:-1]) == ([len(case.train)] if case.dynamic else [])
    assert case.test.signals.shape == case.validation.signals.shape
    assert not np.allclose(case.test.signals, case.validation.signals)
    assert (case.test.inputs, case.test.output) == (case.inputs, case.output)


@pytest.mark.parametrize("name", CASES)
def test_the_seed_decides_the_data(name):
    first, again, other = (load(name, seed).data.signals for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_stand_ins_say_so():
    labelled = {name for name, title in CASES.items() if "simulated stand-in" in title}
    assert labelled == {"column", "extruder", "extruder_dynamic", "level"}
    assert labelled == {name for name in CASES if load(name).stand_in}


def test_bad_arguments_name_the_way_out():
    with pytest.raises(ValueError, match=r"'colum'.*column"):
        load("colum")
    with pytest.raises(ValueError, match="seed must be a whole number"):
        load("static", -1)


def linear_errors(case):
    """Scaled training and validation RMS of a linear model; in free run, with one lag a signal."""
    low, span = case.data.signals.min(axis=1), np.ptp(case.data.signals, axis=1)
    tables = [(data.signals.T - low) / span for data in (case.train, case.validation)]

    def problem(table, pole):
        regressors, y = np.column_stack([table[:, :-1], np.ones(len(table))]), table[:, -1]
        if not case.dynamic:
            return regressors, y
        return lfilter([0, 1], [1, -pole], regressors, axis=0), y - y[0] * pole ** np.arange(len(y))

    def errors(pole):
        problems = [problem(table, pole) for table in tables]
        weights = np.linalg.lstsq(*problems[0])[0]
        return [np.sqrt(np.mean((x @ weights - y) ** 2)) for x, y in problems]

    return errors(minimize_scalar(lambda pole: errors(pole)[0], bounds=(0, 0.99)).x)


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("static", (0.0789, 0.0730)),
        ("narendra", (0.0173, 0.0178)),
        ("column", (0.1093, 0.0890)),
        ("extruder", (0.1278, 0.1237)),
        ("extruder_dynamic", (0.0659, 0.0702)),
    ],
)
def test_a_linear_model_does_about_as_well_as_in_the_thesis(name, published):
    assert np.mean(linear_errors(load(name))) == pytest.approx(np.mean(published), rel=0.15)


@pytest.mark.parametrize(
    ("name", "published"),
    [("static", [0.60, -0.70, 0.03]), ("extruder", [0.69, -0.19, -0.6, 0.05])],
)
def test_inputs_correlate_with_the_output_as_in_the_thesis(name, published):
    assert np.corrcoef(load(name).data.signals)[-1, :-1] == pytest.approx(published, abs=0.1)


def test_the_column_has_the_published_correlations_with_trays_27_and_42_exchanged():
    ours = (
        column.records(2000, np.random.default_rng(0))[["xB", "x12", "x42", "x27"]]
        .corr()
        .to_numpy()
    )
    published = [0.12, 0.83, 0.29, 0.30, 0.79, 0.55]
    assert ours[np.triu_indices(4, 1)] == pytest.approx(published, abs=0.06)


def test_the_data_folder_holds_what_the_command_writes(tmp_path):
    write_tables(tmp_path)
    kept = Path(__file__).parents[3] / "data"
    files = {path.relative_to(tmp_path) for path in tmp_path.rglob("*.csv")}
    assert files == {path.relative_to(kept) for path in kept.rglob("*.csv")}
    for file in files:
        pd.testing.assert_frame_equal(
            pd.read_csv(kept / file), pd.read_csv(tmp_path / file), rtol=1e-8
        )
        assert ("stand_in" in file.name) == ("stand-in" in CASES[file.parent.name])
    assert all((kept / name / "README.md").exists() for name in CASES)
