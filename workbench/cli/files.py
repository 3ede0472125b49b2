"""The files that the subcommands read and write."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from workbench import Model, limits, load, read_table, storage

_READING = ("sheet", "header", "separator", "decimal", "dayfirst", "missing", "encoding", "widen")


def read_tables(paths: Sequence[str], options: Namespace) -> list[pd.DataFrame]:
    """A table for each file."""
    settings = {name: getattr(options, name) for name in _READING}
    return [read_table(path, **settings) for path in paths]


def read_model(path: str) -> Model:
    """The model in a file, the recommendation of the search in it, or the equations in it."""
    source = Path(path).expanduser()
    if source.suffix != ".json" and source.is_file() and source.stat().st_size <= limits.FILE_BYTES:
        content = source.read_bytes()
        try:
            text = content.decode(json.detect_encoding(content))  # UTF-8, or as PowerShell writes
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
