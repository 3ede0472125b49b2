"""Runs the report notebooks through papermill, and writes each as a page that reads offline."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from workbench import storage
from workbench.bundled import notebook_path
from workbench.data.columns import listed
from workbench.papers.studies.pages import page

PAPERS = ("chapter2", "chapter3", "chapter4", "chapter5", "chapter6", "chapter7", "narx")
"""The reports that "all" stands for."""

REPORTS = (*PAPERS, "own-data")


class _OwnKernel(AsyncKernelManager):
    """This interpreter: the user's own kernel called python3 may lack the workbench."""

    def __init__(self, **options: Any) -> None:
        own = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=own, transport_encryption="auto", **options)


def run_reports(
    names: str | Iterable[str],
    out: storage.FilePath,
    *,
    quick: bool = False,
    parameters: Mapping[str, object] | None = None,
) -> list[Path]:
    """Write an executed notebook and a page for each report into `out`, and give the pages.

    Each report takes those of the `parameters` that it has. Finished runs are kept in `out/runs`,
    so the same call resumes after an interrupt. A failed cell raises papermill's
    `PapermillExecutionError`, and leaves the notebook as far as it ran.
    """
    asked = [names] if isinstance(names, str) else names
    chosen = dict.fromkeys(each for name in asked for each in (PAPERS if name == "all" else [name]))
    for name in chosen:
        if name not in REPORTS:
            raise ValueError(f"There is no report {name!r}. Choose from all, {', '.join(REPORTS)}.")
    declared = {name: papermill.inspect_notebook(notebook_path(name)) for name in chosen}
    known = list(dict.fromkeys(key for keys in declared.values() for key in keys))
    for key in parameters or {}:
        if key not in known:
            raise ValueError(f"There is no parameter {key!r}; these reports take {listed(known)}.")
    if "own-data" in chosen and not quick and not (parameters or {}).get("path"):
        raise ValueError("own-data needs your file and its output: -p path FILE -p output NAME.")
    folder = Path(out).expanduser().resolve()
    if folder == notebook_path(REPORTS[0]).parent.resolve():
        raise ValueError(f"{folder} holds the reports' own notebooks. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"Cannot write the reports to {folder}: {error.strerror}.") from None
    values = {"quick": quick, "folder": str(folder / "runs"), **(parameters or {})}
    return [
        _report(name, folder, {key: values[key] for key in declared[name] if key in values})
        for name in chosen
    ]


def _report(name: str, folder: Path, parameters: dict[str, object]) -> Path:
    executed, target = folder / f"{name}.ipynb", folder / f"{name}.html"
    notebook = papermill.execute_notebook(
        notebook_path(name),
        executed,
        parameters,
        kernel_manager_class=_OwnKernel,
        progress_bar=sys.stderr.isatty() and {"desc": name, "leave": False},
        request_save_on_cell_execute=False,
        store_widget_state=False,
    )
    for cell in notebook.cells:  # progress bars, which mean nothing once the kernel has gone
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if not _is_widget(each)]
    storage.write_text(executed, nbformat.writes(notebook))  # type: ignore[no-untyped-call]
    storage.write_text(target, page(notebook))
    return target


def _is_widget(output: Mapping[str, Any]) -> bool:
    return "application/vnd.jupyter.widget-view+json" in output.get("data", {})
