import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests import oracle
from tests.judging.heaters import HEATERS, NOISE, TEXT, exact, logged
from tests.plants import unstable_loop
from tests.search.plant import PLANT, plant_table
from workbench.cli import main
from workbench.search.evolution import Evolution

QUICK = "--output y --generations 2 --seed 0 --max-lag 3 --workers 1"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs words in a folder that holds a.csv, b.csv and plant.json."""
    monkeypatch.chdir(tmp_path)
    plant_table().to_csv("a.csv", index=False)
    plant_table(60, seed=1).to_csv("b.csv", index=False)
    PLANT.save("plant.json")

    def run(words):
        try:
            code = main(words.split())
        except SystemExit as leaving:
            code = leaving.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


def timed(table):
    return table.assign(stamp=pd.date_range("2024-01-20", periods=len(table), freq="10s"))


def test_fit_prints_the_front_the_recommendation_and_its_error_beside_a_linear_one(command):
    done = command(f"fit a.csv {QUICK} --test b.csv --save m.json --save-search s.json")
    model, search = wb.load("m.json"), wb.load("s.json")
    assert (done.code, model, len(search.data)) == (0, search.best(), 120)
    (marked,) = re.findall(r"^> +(\S+) +(\d+)", done.out, re.MULTILINE)
    assert marked == (f"{model.rmse(plant_table()):.4g}", str(model.size))
    rows = re.findall(r"^[> ] +[\d.e-]+ +\d+  (.+)", done.out, re.MULTILINE)
    assert len(rows) == len({*search.front, model})
    shortest = min(search.front, key=lambda each: each.size)
    assert shortest.plant(4) in (rows[-1], f"y[k] = {rows[-1]}")
    assert all(text in done.out for text in (*repr(model).split("\n"), *search.recommend().reasons))
    for name, each in {"recommended": model, "linear": search.linear}.items():
        errors = [each.rmse(table, warmup=3) for table in (plant_table(), plant_table(60, 1))]
        assert re.search(rf"{name} +{errors[0]:.4g} +{errors[1]:.4g}\n", done.out)


def test_fit_does_not_call_an_input_unlearnt_that_rests_only_in_the_test_data(command):
    table = plant_table(60, seed=1)
    resting = table.columns.drop("y")[0]
    table.assign(**{resting: 1.0}).to_csv("b.csv", index=False)
    training, test = command(f"fit a.csv {QUICK} --test b.csv").out.split("Test: ")
    assert "is constant" not in training
    assert f"{resting!r} is constant, so these rows hide its effect" in test


def test_fit_tells_what_was_handled_in_a_file_once_though_a_part_is_held_out(command):
    plant_table().assign(shift="night").to_csv("a.csv", index=False)
    assert command(f"fit a.csv {QUICK} --holdout .2").out.count("Not taken as inputs") == 1


def test_fit_takes_experiments_goals_and_a_holdout(command):
    command(
        f"fit a.csv b.csv {QUICK} --goal size=9:2 --goal rmse<=0.1 --holdout .2 --save-search s"
    )
    search = wb.load("s")
    assert search.data.bounds.tolist() == [0, 120, 144]
    assert search.goals == (wb.Goal("size", 9, 2), wb.Goal("rmse", 0.1))


def test_fit_reads_a_historian_export_and_tells_what_it_handled(command):
    table = timed(plant_table()).assign(spare=1.0).astype({"y": object})
    table.loc[50, "y"] = "Bad"
    table.to_csv("a.csv", index=False, sep=";")
    done = command(f"fit a.csv {QUICK} --inputs u --time stamp --resample 20 --save m.json")
    assert "from 'u': 60 rows in 1 segment, every 20 s" in done.out
    assert "'Bad'" in done.out
    assert ("--resample=20" in command("simulate m.json a.csv").err) == wb.load("m.json").sampled
    assert len(command("simulate m.json a.csv --resample 20s").out.splitlines()) == 61


def test_fit_of_steady_states_has_no_lags(command):
    done = command(f"fit a.csv {QUICK} --static")
    assert (done.code, "[k" in done.out, "Free-run" in done.out) == (0, False, False)


def test_ctrl_c_prints_and_saves_what_there_is(command, monkeypatch):
    following = Evolution.following

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return following(*arguments)

    monkeypatch.setattr(Evolution, "following", interrupted)
    done = command(f"fit a.csv {QUICK} --save m.json")
    assert done.code == 130
    assert repr(wb.load("m.json")) in done.out


def test_ctrl_c_before_the_first_generation_leaves_an_earlier_search(command, monkeypatch):
    command(f"fit a.csv {QUICK} --save-search s.json")
    earlier = Path("s.json").read_bytes()
    monkeypatch.setattr(wb.Search, "_advance", lambda *_: signal.raise_signal(signal.SIGINT))
    assert command(f"fit b.csv {QUICK} --save-search s.json").code == 130
    assert Path("s.json").read_bytes() == earlier


def test_fit_finds_out_first_that_it_cannot_save_and_prints_before_it_saves(command, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(os, "fsync", refuse)
    late = command(f"fit a.csv {QUICK} --save m.json")
    assert (late.code, "Recommended:" in late.out) == (2, True)
    monkeypatch.setattr(Path, "touch", refuse)
    early = command(f"fit a.csv {QUICK} --save m.json")
    assert (early.out, "Cannot save to m.json: Permission denied" in early.err) == ("", True)


def test_fit_saves_though_the_reader_of_its_output_has_left(command, monkeypatch):
    def left(*_):
        raise BrokenPipeError

    monkeypatch.setattr("workbench.cli.fit._front", left)
    command(f"fit a.csv {QUICK} --save m.json")
    assert wb.load("m.json").output == "y"


def test_bad_values_are_left_out_unless_trusted_and_ranges_on_request(command):
    table = plant_table()
    table.loc[50, "u"] = -9999
    table.to_csv("a.csv", index=False)
    done = command(f"fit a.csv {QUICK} --exclude 0 9 --keep 0 99")
    assert "89 rows in 2 segments" in done.out
    assert "--trust='u'" in done.out
    assert "120 rows in 1 segment" in command(f"fit a.csv {QUICK} --trust u").out
    assert command("simulate plant.json a.csv").err.count("holds a code") == 1
    assert "holds a code" not in command("simulate plant.json a.csv --trust-all").err


def test_fit_says_once_that_steady_state_was_probably_meant(command):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 200))
    pd.DataFrame({"a": a, "b": b, "y": a * b}).to_csv("a.csv", index=False)
    done = command(f"fit a.csv {QUICK}")
    assert (done.out + done.err).count("--static") == 1


def test_simulate_writes_the_free_run_and_names_its_score(command):
    timed(plant_table()).to_csv("a.csv", index=False)
    done = command("simulate plant.json a.csv --warmup 5")
    result, expected = pd.read_csv(io.StringIO(done.out)), oracle.simulate(PLANT, plant_table(), 5)
    assert list(result) == ["stamp", "y", "y simulated"]
    np.testing.assert_allclose(result["y simulated"], expected)
    rmse = np.sqrt(np.mean((expected - result.y)[5:] ** 2))
    assert f"Free-run RMSE: {rmse:.4g} on 115 rows" in done.err


def test_simulate_predicts_ahead_for_several_files(command):
    done = command("simulate plant.json a.csv b.csv --horizon 3 --out out.csv")
    result = pd.read_csv("out.csv").query("file == 'b.csv'")
    expected = PLANT.predict(plant_table(60, 1), 3, PLANT.warmup)
    np.testing.assert_allclose(result["y predicted"], expected)
    assert (done.out, "3-step-ahead RMSE" in done.err) == ("", True)


def test_simulate_needs_no_measured_output(command):
    plant_table()[["u"]].to_csv("a.csv", index=False)
    done = command("simulate plant.json a.csv")
    assert (done.out.splitlines()[0], done.err) == ("y simulated", "")


def test_simulate_runs_a_text_of_equations_and_scores_each_output(command):
    table = logged(100)
    table.to_csv("log.csv")
    Path("heaters.txt").write_text(TEXT, encoding="utf-16")
    done = command("simulate heaters.txt log.csv")
    result, rows = pd.read_csv(io.StringIO(done.out)), HEATERS.warmup
    assert list(result) == ["time", "T1", "T1 simulated", "T2", "T2 simulated"]
    for name in NOISE:
        np.testing.assert_allclose(result[f"{name} simulated"], exact(table)[name], atol=0.3)
        rmse = np.sqrt(np.mean((result[name] - result[f"{name} simulated"])[rows:] ** 2))
        assert (
            f"of '{name}': {rmse:.4g} on {100 - rows} rows, after a warm-up of {rows}." in done.err
        )


def test_simulate_takes_the_warm_up_that_the_model_was_fitted_with(command):
    Path("m.txt").write_text(f"{PLANT.plant()}\nwarmup 9")
    assert "on 111 rows, after a warm-up of 9." in command("simulate m.txt a.csv").err


def test_refit_prints_the_system_its_numbers_and_its_errors_and_saves_it(command):
    logged().to_csv("log.csv")
    logged(100, 1).drop(columns="T2").to_csv("test.csv")
    Path("m.txt").write_text(TEXT.replace("tau = 8, loss = 0.05", "tau = 15, loss = 0.03"))
    done = command(
        "refit m.txt log.csv --test test.csv --disturbance none --warmup 20 --save m.json"
    )
    model = wb.load("m.json")
    assert (done.code, model.warmup) == (0, 20)
    assert model.values == pytest.approx(HEATERS.values, rel=0.03)
    assert all(line in done.out for line in repr(model).splitlines() if "±" not in line)
    value, error = map(float, re.search(r"\n  tau .* (\S+) +(\S+) +\S+%", done.out).groups())
    assert abs(value - 8) < 5 * error < 0.5
    assert re.search(rf"T2 +{model.rmse(logged())['T2']:.4g} +not measured\n", done.out)


def test_refit_takes_a_saved_model_of_steady_states_and_a_holdout(command):
    wb.Model.parse("y = 1*u").save("m.json")
    done, seen = command("refit m.json a.csv --holdout .25"), plant_table()[:90]
    (weight,) = re.findall(r"y = (\S+)\*u", done.out)
    assert float(weight) == pytest.approx(seen.u @ seen.y / (seen.u @ seen.u), 1e-4)
    assert ("30 rows at steady state" in done.out, "Free-run" in done.out) == (True, False)


def test_no_text_in_the_result_is_a_spreadsheet_formula(command):
    wb.Model.parse("`=1+1` = -2*abs(u)").save("m.json")
    Path("@b.csv").write_text(Path("b.csv").read_text())
    header, first, *_ = command("simulate m.json @b.csv a.csv").out.splitlines()
    assert header == "file,'=1+1 simulated"
    assert first.startswith("'@b.csv,-")


def test_export_writes_what_the_model_exports(command):
    assert command("export plant.json --to c").out == PLANT.export("c")
    command("export plant.json --to python --out plant.py")
    assert Path("plant.py").read_text(encoding="utf-8") == PLANT.export("python")


def test_lab_and_report_pass_their_arguments_on(command, monkeypatch):
    calls = []

    def record(*arguments, **options):
        calls.append((*arguments, options))
        return ["out/a.html"]

    monkeypatch.setattr("workbench.cli.lab.launch", record)
    monkeypatch.setattr("workbench.cli.report.run_reports", record)
    command("lab here --no-browser")
    command("lab --port 9000")
    assert command("report a --quick -p runs 3 -p case level --out out").out == "out/a.html\n"
    assert calls == [
        ("here", ["--no-browser"], {}),
        (".", ["--port", "9000"], {}),
        (["a"], "out", {"quick": True, "parameters": {"runs": 3, "case": "level"}}),
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "COMMAND"),
        ("fit a.csv", "--output"),
        ("fit none.csv --output y", "none.csv"),
        ("fit a.csv --output z", "no column 'z'"),
        ("fit a.csv --output y --goal size", "size=30"),
        ("fit a.csv --output y --goal size=nan", "must be a number"),
        ("fit a.csv --output y --goal cost=3", "'cost'"),
        ("fit a.csv --output y --holdout 20", "between 0 and 1"),
        ("fit a.csv --output y --seconds -1", "seconds"),
        ("fit a.csv --output y --max-lag 0", "--max-lag must"),
        ("fit a.csv --output y --resample 5", "with --time."),
        ("fit a.csv --output y --test b.csv --warmup 80", "In the test data"),
        ("fit a.csv --output y --save no/m.json", "Cannot save"),
        ("fit a.csv --output y --save a.csv", "already uses"),
        ("fit a.csv --output y --save m --save-search m", "already uses"),
        ("simulate a.csv a.csv", "no saved model"),
        ("simulate plant.json a.csv --time t", "'t'"),
        ("simulate plant.json a.csv --horizon 0", "horizon"),
        ("simulate plant.json a.csv --out a.csv", "already uses"),
        ("export a.csv --to c", "cannot be read as equations"),
        ("refit none.txt a.csv", "no file none.txt"),
        ("refit plant.json a.csv --disturbance pink", "'drift'"),
        ("refit plant.json a.csv --warmup -1", "warmup"),
        ("refit plant.json a.csv --save plant.json", "already uses"),
        ("export plant.json --to java", "choose from python, c"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(command, words, cause):
    done = command(words)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert cause in done.err


def test_the_package_runs_as_a_command():
    words = [sys.executable, "-m", "workbench", "--help"]
    shown = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert all(name in shown for name in ("lab", "fit", "refit", "simulate", "export", "report"))


def test_the_options_are_parsed_before_any_numerical_library_loads():
    script = "import sys, workbench.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_fit_gives_one_system_for_several_outputs(command):
    logged(120).rename(columns={"T2": "T2,outer"}).to_csv("heat.csv")
    quick = "--generations 1 --seed 0 --max-lag 4 --workers 1 --objectives rmse,rmse(T1),size"
    done = command(f"fit heat.csv --output T1 --output T2,outer {quick} --save m.json")
    errors = wb.load("m.json").rmse(wb.read_table("heat.csv"))
    assert (done.code, list(errors.index)) == (0, ["T1", "T2,outer"])
    assert re.search(
        rf"recommended T1 +{errors.T1:.4g}\n +T2,outer +{errors.iloc[1]:.4g}", done.out
    )
    assert "no column 'T3'" in command(f"fit heat.csv --output T1,T3 {quick}").err
    assert "each output alone" in command(f"fit heat.csv --output T1,Q2 --static {quick}").err


def test_fit_scores_an_unstable_plant_a_sample_ahead(command):
    unstable_loop(np.random.default_rng(0)).to_csv("loop.csv", index=False)
    free, ahead = command(f"fit loop.csv {QUICK} --holdout 0.2").out.split("1-step-ahead RMSE")
    assert "diverges" in free
    assert re.search(r"recommended +0.0\d+ +0.0\d+", ahead)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_fit_fills_in_a_template_which_names_the_columns(command, encoding):
    x = np.linspace(0.1, 3, 60)[np.random.default_rng(0).permutation(60)]
    pd.DataFrame({"x": x, "idle": x**2, "w": 1 + x, "Höhe": 2 * x}).to_csv("c.csv", index=False)
    text = "param a = 1 in (0, 5)\r\nunknown f\r\nHöhe = a*x + f(x)  # in °C\r\n"
    Path("t.txt").write_text(text, encoding, newline="")
    done = command("fit c.csv --template t.txt --weights w --generations 1 --seed 0 --save m.json")
    assert (done.code, wb.load("m.json").values) == (0, {"a": pytest.approx(2)})
    assert "'Höhe' from 'x': 60 rows at steady state" in done.out


def test_fit_names_the_line_of_a_bad_template_and_never_writes_over_it(command):
    Path("t.txt").write_text("unknown f\ny[k] = f(u[k-1]) + z[k]")
    assert (
        "Line 2: 'z' is not defined, and is none of the inputs: 'u'"
        in command("fit a.csv --template t.txt").err
    )
    assert "already uses t.txt" in command("fit a.csv --template t.txt --save t.txt").err
    assert "There is no file none.txt" in command("fit a.csv --template none.txt").err
