"""Saved files: versioned JSON, written so that a crash never leaves half of one."""

import json
import math
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from workbench import limits

FilePath: TypeAlias = str | os.PathLike[str]
FORMAT, VERSION = "mogp-workbench", 1


def write(path: FilePath, kind: str, content: dict[str, Any]) -> None:
    """Replace `path`, all at once, by a file that holds a `kind` of thing."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir() or target.is_dir():
        raise ValueError(f"Cannot save to {path}: give a file name in a folder that exists.")
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, "kind": kind, **content}, allow_nan=False
    )
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666)
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(path: FilePath) -> Iterator[dict[str, Any]]:
    """The content of a saved file. Whatever goes wrong while it is unpacked names the file."""
    source = Path(path).expanduser()
    if not source.is_file():
        raise ValueError(f"There is no file {path}.")
    if source.stat().st_size > limits.FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {limits.FILE_BYTES:,} bytes.")
    try:
        content = json.loads(source.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is no saved model or search: {error}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a saved model or search.")
    if content.get("version") != VERSION:
        raise ValueError(
            f"{path} has format version {content.get('version')!r}, and this release reads up to "
            f"{VERSION}. Upgrade to a newer mogp-workbench to open it."
        )
    try:
        yield content
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def number(value: float) -> float | str:
    """`value` for JSON, which has no infinity or NaN; `float` reads it back."""
    return value if math.isfinite(value) else str(value)
