"""Objectives that measure how much there is to an equation."""

from workbench.objectives.objective import declare
from workbench.objectives.trial import Trial


@declare("Size", "nodes")
def size(trial: Trial) -> float:
    """Every number, signal and operation in the equation counts one."""
    return trial.model.size
