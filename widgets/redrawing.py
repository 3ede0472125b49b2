"""Redraws the panels by the clock, in a small share of the search's time.

Panels never listen to a search. They compare snapshots of it, and so show a change alike whether
it came from a click, from code or from the next generation.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

_REST, _LONGEST_REST_SECONDS = 150, 120.0


@dataclass(eq=False)
class Drawing:
    """Work that is done again at once when `needs()` changes, and in spare time for `follows()`.

    Spare time comes after `interval` seconds, and after `_REST` times what the work last cost. Slow
    work waits for `patience` seconds after a new need, so that the quick answers go out first.
    """

    draw: Callable[[], None]
    needs: Callable[[], object]
    follows: Callable[[], object]
    interval: float
    patience: float = 0.0
    _needed: object = None
    _ready: float = 0.0
    _drawn: tuple[object, object] | None = None
    _due: float = 0.0

    def update(self, hurry: bool) -> None:
        """Draw if that is called for."""
        now = self.needs(), self.follows()
        if now[0] != self._needed:
            self._needed, self._ready = now[0], time.monotonic() + self.patience
        if not hurry and time.monotonic() < self._ready:
            return
        needed = self._drawn is None or now[0] != self._drawn[0]
        if needed or (now != self._drawn and (hurry or time.monotonic() >= self._due)):
            self._drawn, began = now, time.thread_time()
            self.draw()
            rest = 0.0 if needed else _REST * (time.thread_time() - began)
            self._due = time.monotonic() + max(self.interval, min(rest, _LONGEST_REST_SECONDS))


class Redrawer:
    """One thread for the drawings of all panels, which ends when the last of them is closed."""

    def __init__(self, name: str, tick: float) -> None:
        self._name, self._seconds = f"workbench {name}", tick
        self._drawings: tuple[Drawing, ...] = ()
        self._redrawer = False
        self._woken, self._listing = threading.Event(), threading.Lock()
        self._drawing = threading.RLock()

    def add(self, drawing: Drawing) -> None:
        """Keep `drawing` up to date from now on."""
        with self._listing:
            self._drawings += (drawing,)
            if not self._redrawer:
                self._redrawer = True
                threading.Thread(target=self._tick, name=self._name, daemon=True).start()

    def remove(self, drawing: Drawing) -> None:
        """Stop drawing `drawing`."""
        with self._listing:
            self._drawings = tuple(each for each in self._drawings if each is not drawing)

    def wake(self) -> None:
        """Look for changes now, rather than at the next tick."""
        self._woken.set()

    def update(self, hurry: bool = False) -> None:
        """Draw what has changed; in a `hurry`, even if it would rather rest."""
        with self._drawing:
            for drawing in self._drawings:
                drawing.update(hurry)

    def _tick(self) -> None:
        while self._redrawer_on():
            self._woken.wait(self._seconds)
            self._woken.clear()
            self.update()

    def _redrawer_on(self) -> bool:
        with self._listing:
            self._redrawer = bool(self._drawings)
            return self._redrawer


# Choosing a model and drawing a figure can each take seconds, and must not hold up a frame.
ADVICE, FRAMES, FIGURES = REDRAWERS = (
    Redrawer("advice", 0.2),
    Redrawer("frames", 0.05),
    Redrawer("figures", 0.2),
)
