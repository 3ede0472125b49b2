"""Where and when a long search saves itself."""

import itertools
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock
from platformdirs import user_state_path

from workbench import storage
from workbench.search.progress import tell
from workbench.search.state import State

SECONDS = 60.0
_KEPT = 10


class Checkpoint:
    """Saves to `place`: a file, or one in the user's state folder if True, or none if False."""

    def __init__(self, place: storage.FilePath | bool) -> None:
        self.place = place if isinstance(place, bool) else storage.destination(place)
        self.saved: State | None = None
        self._ages: set[float] = set()  # its seconds so far, by which it knows its own file
        self._written: tuple[int, int] | None = None  # the file's time and size as it left it
        self._lock: BaseFileLock | None = None  # held for as long as the search is open

    def keep(self, state: State, save: Callable[[Path], None], ending: bool = False) -> None:
        """Save after each minute of searching, and also when a run that has a file is `ending`."""
        self._ages.add(state.seconds)
        due = state.seconds - (self.saved.seconds if self.saved else 0.0) >= SECONDS
        if self.place is False or state is self.saved or not state.generation:
            return
        if due or (ending and self.place is not True):
            self.saved = state
            try:
                if self.place is True:
                    self.place, self._lock = _private_file()
                    tell(f"This search saves itself each minute to {self.place}")
                place = self.place = self._cleared(self.place)
                save(place)
                self._written = _mark(place)
            except (OSError, ValueError) as error:
                tell(f"The search could not save its checkpoint: {error}")

    def _cleared(self, place: Path) -> Path:
        """Where to save so that no other search, nor any other file, is lost."""
        if not place.exists() or not place.stat().st_size or _mark(place) == self._written:
            return place
        with suppress(ValueError), storage.reading(place) as saved:
            if saved["seconds"] and saved["seconds"] in self._ages:
                return place
        names = (place.with_stem(f"{place.stem}.{number}") for number in itertools.count(1))
        spare = next(name for name in names if not name.exists())
        if self._written:
            tell(f"Something else now uses {place}, so this search saves itself to {spare}")
            return spare
        storage.rename(place, spare)
        tell(f"What {place} held before is kept as {spare}")
        return place


def _mark(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_mtime_ns, status.st_size


def _private_file() -> tuple[Path, BaseFileLock]:
    """A new, locked path in a folder that only this user can read.

    The folder keeps the latest few, and all those of searches that are still open.
    """
    folder = user_state_path("mogp-workbench") / "checkpoints"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # another search may be tidying up too
        files = sorted(folder.glob("*-*-*-*-*.json"), key=lambda file: file.stat().st_mtime)
        for old in files[: 1 - _KEPT]:
            with suppress(OSError):  # also the timeout of a lock that is held
                with _lock_of(old):
                    old.unlink()
                old.with_suffix(".lock").unlink()
    place = folder / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(3)}.json"
    (lock := _lock_of(place)).acquire()
    return place, lock


def _lock_of(file: Path) -> BaseFileLock:
    return FileLock(file.with_suffix(".lock"), timeout=0, thread_local=False)
