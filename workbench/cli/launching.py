"""Opens JupyterLab on the start notebook, in a folder of the user's."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from workbench.bundled import notebook_path

NOTEBOOKS = ("start", "tutorial", "template")


def copy_notebooks(folder: str | os.PathLike[str]) -> Path:
    """Put the notebooks that `folder` lacks into it, and give the path of the start notebook."""
    target = Path(folder).expanduser().resolve()
    try:
        target.mkdir(parents=True, exist_ok=True)
        for source in map(notebook_path, NOTEBOOKS):
            if not os.path.lexists(target / source.name):
                (target / source.name).write_bytes(source.read_bytes())
    except OSError as error:
        raise ValueError(
            f"Cannot put the notebooks in {target}: {error.strerror}. Choose a folder that you "
            "may write to."
        ) from None
    return target / "start.ipynb"


def launch(folder: str | os.PathLike[str] = ".", extra_args: Sequence[str] = ()) -> None:
    """Run JupyterLab in `folder` until it is shut down. `extra_args` are JupyterLab's own."""
    from ipykernel.kernelspec import write_kernel_spec
    from jupyterlab.labapp import LabApp

    start = copy_notebooks(folder)
    with tempfile.TemporaryDirectory() as first:
        # The user's own kernel called python3 may be an interpreter that lacks the workbench.
        write_kernel_spec(Path(first, "kernels", "python3"))
        places = filter(None, [first, os.environ.get("JUPYTER_PATH")])
        os.environ["JUPYTER_PATH"] = os.pathsep.join(places)
        arguments = [str(start), f"--notebook-dir={start.parent}", *extra_args]
        LabApp.launch_instance(arguments)  # type: ignore[no-untyped-call]
