"""Files that a click writes. None of them ever takes the place of another."""

import itertools
import re
from pathlib import Path


def stem(name: str) -> str:
    """`name` as part of a file's name, and of a name that Python or MATLAB can call."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "output"


def write_new(name: str, suffix: str, content: str) -> Path:
    """Write `content` in the working folder, under `name` or else `name_2`, `name_3` and so on."""
    numbered = (Path.cwd() / f"{name}{f'_{n}' * (n > 1)}{suffix}" for n in itertools.count(1))
    path = next(path for path in numbered if not path.exists())
    with path.open("x", encoding="utf-8") as file:
        file.write(content)
    return path
