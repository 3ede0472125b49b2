"""The parts of the panels that the browser draws itself, from the scripts in `static/`."""

from collections.abc import Callable, Mapping
from pathlib import Path

import anywidget
import traitlets

_STATIC = Path(__file__).with_name("static")


def _read(*names: str) -> str:
    """Files as one text. A widget's script is a single module, with no address to import from."""
    return "\n".join((_STATIC / name).read_text("utf-8") for name in names)


class Canvas(anywidget.AnyWidget):
    """Shows `frame`, and calls the one of `actions` that the browser names, with its arguments."""

    frame = traitlets.Dict().tag(sync=True)

    def __init__(self, actions: Mapping[str, Callable[..., None]] | None = None) -> None:
        super().__init__()
        self.actions = actions or {}
        self.on_msg(lambda _, message, __: self.actions[message["action"]](*message["arguments"]))


class Theme(Canvas):
    """Brings the style sheet, and keeps a panel's keys from the notebook's shortcuts."""

    _esm, _css = _read("theme.js"), _read("style.css", "canvas.css")


class FrontPlot(Canvas):
    """The live front or the trade-off graph. `view` holds the user's choice of axes."""

    _esm = _read("dom.js", "scales.js", "handles.js", "charts.js", "front.js")
    view = traitlets.Dict().tag(sync=True)


class GoalEditor(Canvas):
    """A card for each objective. `frame` changes with the aims, and `reach` with the archive."""

    _esm = _read("dom.js", "goals.js")
    reach = traitlets.Dict().tag(sync=True)


class ModelTable(Canvas):
    """The front as a table."""

    _esm = _read("dom.js", "table.js")


class SignalTable(Canvas):
    """The columns of a table, each with its role and its trace."""

    _esm = _read("dom.js", "signals.js")
