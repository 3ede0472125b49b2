"""Opens what `Model.save` and `Search.save` wrote."""

from typing import Any

from workbench import storage
from workbench.model import Model
from workbench.search import Search


def load(path: storage.FilePath) -> Any:
    """The `Model` or the `Search` in the file at `path`."""
    with storage.reading(path) as saved:
        return {"model": Model.from_dict, "search": Search.from_dict}[saved["kind"]](saved)
