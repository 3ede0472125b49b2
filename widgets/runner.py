"""Runs a search in the background, so that the notebook and the panels stay free."""

import asyncio
import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from workbench import Population, Search

_POLL_SECONDS = 0.05
_pausing = threading.Event()  # ends the latest run; a search takes every core, so only one runs


def pause_all() -> None:
    """Pause whichever search is running in the background."""
    _pausing.set()


def meeting_all(models: Population) -> int:
    """How many of `models` meet every goal in force."""
    meets = [np.ones(len(models), bool), *map(models.meets, models.aims.goals)]
    return int(np.all(meets, axis=0).sum())


class Runner:
    """Drives `search` from a thread that lasts as long as one run. `error` is what ended it."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.error: Exception | None = None
        self.last_generation: int | None = None
        self._pausing = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def busy(self) -> bool:
        """Whether the thread is still at work, if only to finish a child."""
        return self._thread is not None and self._thread.is_alive()

    @property
    def status(self) -> str:
        """One of Ready, Running, Running in a cell, Pausing, Paused and Stopped (by an error)."""
        if self.busy:
            return "Pausing" if self._pausing.is_set() else "Running"
        if self.search.running:
            return "Running in a cell"
        return "Stopped" if self.error else "Paused" if self.search.generation else "Ready"

    def start(
        self, generations: int | None = None, seconds: float | None = None, until_met: bool = False
    ) -> None:
        """Run until paused, or until the first of the limits given."""
        global _pausing
        if until_met and not self.search.goals:
            raise ValueError("There is no goal to meet yet. Set one first.")
        pause_all()
        pausing = _pausing = self._pausing = threading.Event()
        met = lru_cache(1)(meeting_all)  # asked before every child, but new once a generation

        def stop() -> bool:
            return pausing.is_set() or (until_met and met(self.search.archive) > 0)

        thread = threading.Thread(
            target=self._run,
            args=(self._thread, generations, seconds, stop),
            name="workbench search",
            daemon=True,
        )
        self.error = None
        thread.start()
        self._thread = thread

    def _run(
        self,
        earlier: threading.Thread | None,
        generations: int | None,
        seconds: float | None,
        stop: Callable[[], bool],
    ) -> None:
        if earlier:
            earlier.join()
        try:
            self.last_generation = generations and self.search.generation + generations
            self.search.run(generations, seconds=seconds, stop=stop, show_progress=False)
        except Exception as error:
            self.error = error

    def pause(self) -> None:
        """Ask the run to end after the children now being fitted. Nothing is lost."""
        self._pausing.set()

    def join(self, seconds: float | None = None) -> None:
        """Block until the run has ended, or for `seconds` at most, and raise what ended it."""
        if self._thread:
            self._thread.join(seconds)
        if self.error:
            raise self.error

    async def wait(self) -> None:
        """Like `join`, but the panels go on answering. An interrupt pauses the run."""
        try:
            while self.busy:
                await asyncio.sleep(_POLL_SECONDS)
        except asyncio.CancelledError:
            self.pause()
            raise
        self.join()
