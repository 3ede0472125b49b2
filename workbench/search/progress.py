"""What a run tells the user on the side."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from workbench.compiling import working_seconds
from workbench.search.state import State

QUIET_SECONDS = 2.0
_LAYOUT = "{percentage:3.0f}%|{bar}| {desc}"


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[float, State], None]]:
    """A function that shows the share done and the state, once a run has lasted two seconds."""
    began, bar = working_seconds(), None

    def show(done: float, state: State) -> None:
        nonlocal bar
        if not shown or working_seconds() - began < QUIET_SECONDS or not len(state.archive):
            return
        first = state.aims.names[0]
        best = f"lowest {first} {state.archive.column(first).min():.4g}"
        text = f"generation {state.generation}, {best}"
        if bar is None:
            from tqdm.auto import tqdm  # in a notebook this loads ipywidgets

            bar = tqdm(desc=text, total=1.0, leave=False, miniters=0, bar_format=_LAYOUT)
        bar.set_description_str(text, refresh=False)
        bar.update(min(done, 1.0) - bar.n)

    try:
        yield show
    finally:
        if bar is not None:
            bar.close()


def tell(message: str) -> None:
    """Say something beside the results."""
    print(message, file=sys.stderr)
