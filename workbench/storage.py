"""Saved files: versioned JSON, written so that a crash never leaves half of one."""

import glob
import hashlib
import json
import math
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from workbench import limits

FilePath: TypeAlias = str | os.PathLike[str]
FORMAT, VERSION = "mogp-workbench", 2

_ABANDONED_SECONDS = 600  # a draft that is younger may belong to a save in another process
_WAITS = [0.01 * 2**attempt for attempt in range(9)]  # five seconds in all
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def destination(path: FilePath) -> Path:
    """The file that saving to `path` replaces, or a ValueError if there can be none."""
    if isinstance(path, str | os.PathLike):
        target = Path(path).expanduser().resolve()
        if target.is_file() or (target.parent.is_dir() and not target.exists()):
            return target
    raise ValueError(f"Cannot save to {path}: give a file name in a folder that exists.")


def check_writable(path: FilePath) -> Path:
    """The file that saving to `path` replaces, once a trial has shown that it can be written."""
    target = destination(path)
    try:
        with _draft(target) as draft:
            draft.write_bytes(b"")
    except OSError as error:
        raise ValueError(f"Cannot save to {path}: {error.strerror}.") from None
    return target


def write_text(path: FilePath, text: str) -> None:
    """Replace the file at `path` all at once, by way of a hidden draft beside it."""
    target = destination(path)
    with _draft(target) as draft:
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        rename(draft, target)
    for left in target.parent.glob(f"{glob.escape(_stem(target))}.{'[0-9a-f]' * 8}.draft"):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                left.unlink()


def rename(source: Path, target: Path) -> None:
    """Move a file, waiting a while if Windows refuses because another program has it open."""
    for seconds in _WAITS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


@contextmanager
def _draft(target: Path) -> Iterator[Path]:
    draft = target.with_name(f"{_stem(target)}.{secrets.token_hex(4)}.draft")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666)
        yield draft
    finally:
        with suppress(OSError):  # a later save clears it away
            draft.unlink()


def _stem(target: Path) -> str:
    return f".{target.name[:50]}"


def write(path: FilePath, kind: str, content: dict[str, Any]) -> None:
    """Save the `content` of a `kind` of thing."""
    header = {"format": FORMAT, "version": VERSION, "kind": kind}
    text = json.dumps(header | content, allow_nan=False)
    write_text(path, f'{text[:-1]}, "checksum": "{_checksum(text)}"}}\n')


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def reading(path: FilePath) -> Iterator[dict[str, Any]]:
    """The content of a saved file. Whatever goes wrong while it is unpacked names the file."""
    if not isinstance(path, str | os.PathLike) or not (source := Path(path).expanduser()).is_file():
        raise ValueError(f"There is no file {path}.")
    if source.stat().st_size > limits.FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {limits.FILE_BYTES:,} bytes.")
    try:
        content = json.loads(source.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is no saved model or search: {error}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a saved model or search.")
    version = content.get("version")
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"{path} is damaged: it has no format version.")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade to a newer mogp-workbench to open it."
        )
    try:
        # The sum is of the content, so a file may be indented or get other line ends.
        if version > 1 or "checksum" in content:
            stated = content.pop("checksum", None)
            if stated != _checksum(json.dumps(content)):
                raise ValueError("its content does not match its checksum.")
        yield content
    except _DAMAGE as error:
        cause = f"{error} is missing or unknown." if isinstance(error, KeyError) else error
        raise ValueError(f"Cannot open {path}, which may be damaged: {cause}") from error


def number(value: float) -> float | str:
    """`value` for JSON, which has no infinity or NaN; `float` reads it back."""
    return float(value) if math.isfinite(value) else str(value)
