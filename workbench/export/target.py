"""What a module of `workbench.export.targets` declares."""

from collections.abc import Callable
from dataclasses import dataclass

from workbench.export.subject import Subject


@dataclass(frozen=True)
class Target:
    """A language: its `title` for people, its files' `suffix`, and the function that writes it."""

    title: str
    suffix: str
    write: Callable[[Subject], str]
