"""What the panels need to know of the notebook that they are in. Outside one, all is harmless."""

import asyncio
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython

from widgets.runner import pause_all

_closers: dict[str, tuple[str, list[Callable[[], None]]]] = {}
_cells_run = 0


def _shell() -> Any:
    return get_ipython()


def _request() -> dict[str, Any]:
    kernel = getattr(_shell(), "kernel", None)
    return dict(kernel.get_parent()) if kernel else {}


def is_watched() -> bool:
    """Whether a person runs this cell. Papermill and nbconvert declare that nobody can type."""
    return bool(_request().get("content", {}).get("allow_stdin"))


def variables() -> dict[str, Any]:
    """The notebook's variables."""
    return dict(getattr(_shell(), "user_ns", {}))


def cells_run() -> int:
    """A count that rises whenever a cell has run, and so may have changed the variables."""
    return _cells_run


def tables() -> dict[str, pd.DataFrame]:
    """The DataFrames among the notebook's variables."""
    return {
        name: value
        for name, value in variables().items()
        if isinstance(value, pd.DataFrame) and not name.startswith("_")
    }


def close_on_rerun(close: Callable[[], None]) -> None:
    """Call `close` when this cell next makes a panel, and close those of its last run now."""
    request = _request()
    if cell := request.get("metadata", {}).get("cellId"):
        run, (last_run, closers) = request["header"]["msg_id"], _closers.get(cell, ("", []))
        while run != last_run and closers:
            closers.pop()()
        _closers[cell] = run, [*closers, close]


def pause_on_interrupt() -> None:
    """Let the notebook's stop button pause the search, whether or not a cell is running."""
    kernel = getattr(_shell(), "kernel", None)
    if kernel and threading.current_thread() is threading.main_thread():
        # ipykernel puts this handler in place between cells, where it would ignore the signal.
        kernel.saved_sigint_handler = lambda *_: pause_all()
        _watch_cells()


@cache
def _watch_cells() -> None:
    def after_cell(result: Any) -> None:
        global _cells_run
        _cells_run += 1
        error = getattr(result, "error_in_exec", None)
        if isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
            pause_all()

    _shell().events.register("post_run_cell", after_cell)
