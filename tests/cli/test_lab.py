import json
import os
import sys
from pathlib import Path

import nbformat
import papermill
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyterlab.labapp import LabApp

from workbench.bundled import notebook_path
from workbench.cli.launching import NOTEBOOKS, copy_notebooks, launch


def test_the_notebooks_are_copied_but_never_over_an_edited_one(tmp_path):
    start = copy_notebooks(tmp_path / "new folder")
    assert start.read_bytes() == notebook_path("start").read_bytes()
    start.write_text("edited")
    start.with_name("tutorial.ipynb").unlink()
    copy_notebooks(start.parent)
    assert start.read_text() == "edited"
    assert start.with_name("tutorial.ipynb").read_bytes() == notebook_path("tutorial").read_bytes()


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=r"Cannot put the notebooks in .*file"):
        copy_notebooks(tmp_path / "file")


@pytest.mark.parametrize("name", ["missing", "../notebooks/start"])
def test_an_unknown_notebook_is_refused_with_the_names(name):
    with pytest.raises(ValueError, match=r"The names are: .*start"):
        notebook_path(name)


def test_jupyterlab_gets_this_interpreter_though_the_user_has_another_python3(
    tmp_path, monkeypatch
):
    other = tmp_path / "jupyter" / "kernels" / "python3"
    other.mkdir(parents=True)
    (other / "kernel.json").write_text(json.dumps({"argv": ["another"], "display_name": "Old"}))
    monkeypatch.setenv("JUPYTER_PATH", os.fspath(tmp_path / "jupyter"))
    seen = []

    def start(arguments):
        seen.extend([KernelSpecManager().get_kernel_spec("python3").argv[0], *arguments])

    monkeypatch.setattr(LabApp, "launch_instance", start)
    launch(tmp_path, ["--no-browser"])
    assert (seen[0], Path(seen[1]), seen[-1]) == (
        sys.executable,
        tmp_path.resolve() / "start.ipynb",
        "--no-browser",
    )


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_shipped_without_outputs(name):
    assert not any(cell.get("outputs") for cell in nbformat.read(notebook_path(name), 4).cells)


def test_under_papermill_a_picture_stands_for_the_panels():
    run = papermill.execute_notebook(notebook_path("start"), None, progress_bar=False)
    (shown,) = (
        output.data for cell in run.cells for output in cell.get("outputs", ()) if "data" in output
    )
    assert set(shown) == {"image/png", "text/plain"}
    assert "generation 0" not in shown["text/plain"]
