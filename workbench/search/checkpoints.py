"""Where and when a long search saves itself."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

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

    def keep(self, state: State, save: Callable[[Path], None], ending: bool = False) -> None:
        """Save after each minute of searching, and also when a run that has a file is `ending`."""
        due = state.seconds - (self.saved.seconds if self.saved else 0.0) >= SECONDS
        if self.place is False or state is self.saved:
            return
        if due or (ending and self.place is not True):
            self.saved = state
            try:
                if self.place is True:
                    self.place = _private_file()
                    tell(f"This search saves itself each minute to {self.place}")
                save(self.place)
            except (OSError, ValueError) as error:
                tell(f"The search could not save its checkpoint: {error}")


def _private_file() -> Path:
    """A new path in a folder that only this user can read, and that keeps the latest few."""
    folder = user_state_path("mogp-workbench") / "checkpoints"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # another search may be tidying up too
        files = sorted(folder.glob("*-*-*-*-*.json"), key=lambda file: file.stat().st_mtime)
        for old in files[: 1 - _KEPT]:
            old.unlink()
    return folder / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(3)}.json"
