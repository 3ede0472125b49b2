"""Finds the notebooks that come with the workbench."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def notebook_path(name: str) -> Path:
    """The file of the bundled notebook `name`, such as "start"."""
    # A wheel holds the notebooks inside the package, and a checkout beside it.
    folder = _PACKAGE / "notebooks"
    folder = folder if folder.is_dir() else _PACKAGE.parent / "notebooks"
    found = {path.stem: path for path in sorted(folder.glob("*.ipynb"))}
    if name not in found:
        raise ValueError(f"There is no notebook {name!r}. The names are: {', '.join(found)}.")
    return found[name]
