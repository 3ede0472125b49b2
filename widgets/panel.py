"""What every panel can do: follow a search, report errors in place, and leave a picture."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import ipywidgets as ipw
import traitlets
from IPython.display import display, update_display
from matplotlib.figure import Figure

import workbench as wb
from widgets import figures, notebook, redrawing
from widgets.canvas import Theme
from widgets.controls import styled, tag, text
from widgets.desk import Desk

_WIDGET = "application/vnd.jupyter.widget-view+json"
_PATIENCE_SECONDS = 0.3
_FIRST_GENERATIONS = 5  # that a picture waits for, when nobody will see the front move


class Panel(ipw.Box):  # type: ignore[misc]
    """A view of a search. All panels of the same search share its `desk`."""

    desk: Any = traitlets.Instance(Desk, allow_none=True)
    _drawings: tuple[tuple[redrawing.Redrawer, redrawing.Drawing], ...] = ()

    def __init__(self, search: wb.Search | None, kind: str) -> None:
        if not isinstance(search, wb.Search | None):
            raise ValueError(
                f"{type(self).__name__} shows a Search, not a {type(search).__name__}. Make one "
                "with workbench.Search(data), or take a Workbench's own: app.search."
            )
        super().__init__(desk=search and Desk.of(search))
        styled(self, f"wb wb-column {kind}")
        self.note = text(kind="wb-note")
        notebook.pause_on_interrupt()
        notebook.close_on_rerun(self.close)

    @property
    def search(self) -> wb.Search:
        """The search that is shown."""
        return self._desk.search

    @property
    def _desk(self) -> Desk:
        if not isinstance(self.desk, Desk):
            raise ValueError("There is no search yet. Choose data in the Data panel first.")
        return self.desk

    def start(
        self,
        generations: int | None = None,
        *,
        seconds: float | None = None,
        until_met: bool = False,
    ) -> Self:
        """Search in the background: until paused, to a limit, or until all goals are met."""
        self._desk.runner.start(generations, seconds, until_met)
        return self

    def pause(self) -> Self:
        """Pause the search, and return once code may run it."""
        self._desk.runner.pause()
        self._desk.runner.join()
        return self

    async def wait(self) -> None:
        """Wait for the run to end, with the panels alive. An error in the run is raised here."""
        await self._desk.runner.wait()

    def refresh(self) -> Self:
        """Bring the panels up to date now. Left alone, they catch up by themselves."""
        for each in redrawing.REDRAWERS:
            each.update(hurry=True)
        return self

    def picture(self) -> Figure:
        """A still figure that stands for this panel."""
        raise NotImplementedError

    def close(self) -> None:
        """Take the panel off the page and stop drawing it. The search is kept."""
        if self.comm is None:
            return
        for redrawer, drawing in self._drawings:
            redrawer.remove(drawing)
        for part in list(_parts(self)):
            part.close()
        super().close()

    def say(self, message: str = "", kind: str = "done") -> None:
        """Show a note that something is "done" or "busy", or an "error". No message clears it."""
        role = "alert" if kind == "error" else "status"
        self.note.value = message and tag("p", message, kind=f"wb-{kind}", role=role)

    def _lay_out(self, *children: Any) -> None:
        self.children = (styled(Theme(), "wb-theme"), *children)

    def _action(self, work: Callable[..., str | None], busy: str = "") -> Callable[..., None]:
        """`work` as the answer to a click: what it returns or raises becomes the panel's note."""

        def act(*arguments: Any) -> None:
            self.say(busy, "busy")
            self._reporting(lambda: self.say(work(*arguments) or ""))
            for each in redrawing.REDRAWERS:
                each.wake()

        return act

    def _reporting(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:  # raised in a callback or a thread, nobody would ever see it
            self.say(explained(error), "error")

    def _keep_drawn(
        self,
        redrawer: redrawing.Redrawer,
        draw: Callable[[], object],
        interval: float,
        needs: Callable[[], object] = tuple,
        follows: Callable[[], object] | None = None,
        steered: bool = True,
    ) -> None:
        """Call `draw` at once if `needs` changes or the search is `steered`, and as it moves on."""
        drawing = redrawing.Drawing(
            partial(self._reporting, draw),
            lambda: (steered and self._steering(), needs()),
            follows or (lambda: self.desk and self.desk.search.state),
            interval,
            patience=_PATIENCE_SECONDS if redrawer is redrawing.ADVICE else 0.0,
        )
        self._schedule(redrawer, drawing)

    def _schedule(self, redrawer: redrawing.Redrawer, drawing: redrawing.Drawing) -> None:
        self._drawings += ((redrawer, drawing),)
        redrawer.add(drawing)

    def _steering(self) -> object:
        desk = self.desk
        if desk is None:
            return None
        state = desk.search.state
        return desk, len(state.log), desk.runner.status, bool(state.generation)

    def _keep_advised(self) -> None:
        def stage() -> object:
            """Each new choice costs a figure, so a run gets one at 9, 36, 81, … seconds."""
            search = self.desk and self.desk.search
            return search and (
                int(search.state.seconds**0.5 / 3) if search.running else search.state
            )

        self._keep_drawn(
            redrawing.ADVICE, lambda: self.desk and self.desk.advise(), 2.0, follows=stage
        )

    def _ipython_display_(self) -> None:
        """Show the live panel, and under it a picture that only an exported notebook reveals."""
        if not notebook.is_watched():
            self._await_first_generations()
            display(self._still(), raw=True)  # type: ignore[no-untyped-call]
            return
        live = {_WIDGET: self._repr_mimebundle_()[_WIDGET], "text/plain": "", "text/html": ""}
        display(live, raw=True)  # type: ignore[no-untyped-call]
        display(self._still(hidden=True), raw=True, display_id=self.model_id)  # type: ignore[no-untyped-call]
        if not any(drawing.needs == self._at_rest for _, drawing in self._drawings):
            renew = partial(self._reporting, self._renew_still)
            self._schedule(
                redrawing.FIGURES, redrawing.Drawing(renew, self._at_rest, tuple, 0, patience=2.0)
            )

    def _at_rest(self) -> object:
        """What the picture shows, or nothing while the search runs and needs the time."""
        desk = self.desk
        return desk and not desk.search.running and (desk.search.state, desk.shown)

    def _renew_still(self) -> None:
        if self._at_rest():
            update_display(self._still(hidden=True), raw=True, display_id=self.model_id)  # type: ignore[no-untyped-call]

    def _await_first_generations(self) -> None:
        desk = self.desk
        while desk and desk.runner.busy and desk.search.generation < _FIRST_GENERATIONS:
            desk.runner.join(0.05)
        if desk:
            desk.advise()

    def _still(self, hidden: bool = False) -> dict[str, str]:
        name, png = repr(self), figures.png(self.picture)
        page = tag("img", kind="wb-still", alt=name, src=f"data:image/png;base64,{png}")
        return {"image/png": png, "text/plain": name} | ({"text/html": page} if hidden else {})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.desk.search if self.desk else ''})"


def explained(error: Exception) -> str:
    """The message of `error`, with its type unless it was written for the user."""
    plain = isinstance(error, ValueError | OSError)
    return str(error) if plain else f"{type(error).__name__}: {error}"


def _parts(widget: Any) -> Iterator[Any]:
    """The widgets inside `widget`, each of which holds a channel to the browser until closed."""
    for child in getattr(widget, "children", ()):
        yield from _parts(child)
        yield child
    yield from filter(None, (getattr(widget, name, None) for name in ("layout", "style")))
