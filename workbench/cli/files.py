"""The files that the subcommands read and write."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from workbench import Model, limits, load, read_table, storage
from workbench.data.reading.text import as_utf8

_READING = ("sheet", "header", "separator", "decimal", "dayfirst", "missing", "encoding", "widen")


def read_tables(paths: Sequence[str], options: Namespace) -> list[pd.DataFrame]:
    """A table for each file."""
    settings = {name: getattr(options, name) for name in _READING}
    return [read_table(path, **settings) for path in paths]


def read_text(path: str) -> str:
    """The equations in a text file, as any editor saves them."""
    source = Path(path).expanduser()
    if not source.is_file():
        raise ValueError(f"There is no file {path}.")
    if source.stat().st_size > limits.FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {limits.FILE_BYTES:,} bytes.")
    return bytes(as_utf8(memoryview(source.read_bytes() or b" "), None)).decode(errors="replace")


def read_model(path: str) -> Model:
    """The model in a file, the recommendation of the search in it, or the equations in it."""
    source = Path(path).expanduser()
    if source.suffix != ".json" and source.is_file():
        try:
            text = read_text(path)
            if not text.lstrip().startswith("{"):
                return Model.parse(text)
        except ValueError as error:
            raise ValueError(
                f"{path} is no saved model or search, and cannot be read as equations: {error}"
            ) from None
    saved = load(path)
    model: Model = saved if isinstance(saved, Model) else saved.best()
    return model


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    taken = [Path(path).expanduser().resolve() for path in inputs]
    for path in filter(None, outputs):
        target = storage.check_writable(path)
        if target in taken or (
            target.exists() and any(t.exists() and t.samefile(target) for t in taken)
        ):
            raise ValueError(f"This command already uses {path}; write to another file.")
        taken.append(target)


def write_result(text: str, path: str | None) -> None:
    """Write `text` to a file, or else to the standard output."""
    if path:
        storage.write_text(path, text)
    else:
        sys.stdout.write(text)
