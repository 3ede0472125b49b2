"""A model in other languages."""

from workbench.export.state_space import to_control
from workbench.export.subject import Subject
from workbench.export.target import Target
from workbench.export.targets import TARGETS
from workbench.model.model import Model

__all__ = ["TARGETS", "Subject", "Target", "export", "to_control"]


def export(model: Model, target: str) -> str:
    """The source text of `model` in `target`, which is a name in `TARGETS`."""
    if not isinstance(target, str) or target not in TARGETS:
        raise ValueError(f"There is no export {target!r}; choose from {', '.join(TARGETS)}.")
    return TARGETS[target].write(Subject(model))
