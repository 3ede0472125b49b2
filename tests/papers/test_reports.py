import json

import nbformat
import pytest
from bs4 import BeautifulSoup
from papermill import PapermillExecutionError, inspect_notebook

from workbench import cases
from workbench.bundled import notebook_path
from workbench.papers import reports
from workbench.papers.reports import PAPERS, REPORTS, run_reports


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_is_stored_without_outputs_and_defines_no_function(name):
    cells = [c for c in nbformat.read(notebook_path(name), 4).cells if c.cell_type == "code"]
    assert not any(cell.outputs or "def " in cell.source for cell in cells)


@pytest.mark.parametrize("name", PAPERS)
def test_the_papers_reports_share_their_parameters(name):
    wanted = {"quick", "case", "runs", "population", "generations", "seed", "workers", "folder"}
    assert wanted <= set(inspect_notebook(notebook_path(name)))


def test_a_report_on_a_file_reads_offline_and_ignores_a_foreign_kernel(tmp_path, monkeypatch):
    foreign = tmp_path / "kernels" / "python3"
    foreign.mkdir(parents=True)
    spec = {"argv": ["false"], "display_name": "another Python", "language": "python"}
    (foreign / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    cases.load("narendra").train.frame.set_axis(["<i>feed</i> $", "level"], axis=1).to_csv(
        "a b.csv"
    )
    given = {
        "path": "a b.csv",
        "output": "level",
        "inputs": "<i>feed</i> $",
        "goals": [["size", 15]],
    }

    (path,) = run_reports(["own-data"], "out/new", quick=True, parameters=given)

    soup = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    assert path == tmp_path.resolve() / "out/new/own-data.html"
    assert "It meets size ≤ 15" in soup.get_text()
    assert "<i>feed</i>" in soup.math.get_text()
    assert soup.select("script, link, i, [href]") == []
    assert [image["src"][:11] for image in soup.select("[src]")] == ["data:image/"] * 5
    assert nbformat.read(path.with_suffix(".ipynb"), 4).cells[-1].outputs


def test_a_failed_cell_fails_the_report(tmp_path):
    with pytest.raises(PapermillExecutionError, match="not 'level'"):
        run_reports("chapter3", tmp_path, quick=True, parameters={"case": "level"})
    assert [path.name for path in tmp_path.iterdir()] == ["chapter3.ipynb"]


def test_all_is_the_seven_at_published_sizes_each_with_its_own_parameters(tmp_path, monkeypatch):
    given = {}
    monkeypatch.setattr(reports, "_report", lambda name, _, values: given.update({name: values}))
    run_reports(["all", "narx"], tmp_path, parameters={"large": True})
    usual = {"quick": False, "folder": str(tmp_path.resolve() / "runs")}
    assert given == dict.fromkeys(PAPERS, usual) | {"chapter4": usual | {"large": True}}
    assert len(given) == 7


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("chapter9", {}, "no report 'chapter9'"),
        ("narx", {"parameters": {"rnus": 3}}, "no parameter 'rnus'"),
        ("own-data", {}, "needs your file"),
        ("narx", {"out": notebook_path("narx").parent}, "own notebooks"),
        ("narx", {"out": __file__}, "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, name, options, cause):
    with pytest.raises(ValueError, match=cause):
        run_reports([name], **{"out": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()
