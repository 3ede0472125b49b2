"""An equation in other languages. Each target is one module, and one line of `TARGETS`."""

from collections.abc import Callable
from dataclasses import dataclass

from workbench.export import c, latex, matlab, python, structured_text
from workbench.export.state_space import to_control
from workbench.export.subject import Subject

__all__ = ["TARGETS", "Subject", "Target", "export", "to_control"]


@dataclass(frozen=True)
class Target:
    """A language: its `title` for people, its files' `suffix`, and the function that writes it."""

    title: str
    suffix: str
    write: Callable[[Subject], str]


TARGETS = {
    "python": Target("Python", ".py", python.write),
    "c": Target("C99", ".c", c.write),
    "st": Target("Structured Text (IEC 61131-3)", ".st", structured_text.write),
    "matlab": Target("MATLAB / Octave", ".m", matlab.write),
    "latex": Target("LaTeX", ".tex", latex.write),
}


def export(subject: Subject, target: str) -> str:
    """The source text of `subject` in `target`, which is a name in `TARGETS`."""
    if not isinstance(target, str) or target not in TARGETS:
        raise ValueError(f"There is no export {target!r}; choose from {', '.join(TARGETS)}.")
    return TARGETS[target].write(subject)
