"""The figures by which models are ranked. All are minimised."""

from workbench.objectives import accuracy, complexity
from workbench.objectives.objective import OBJECTIVES, Objective, from_dict, resolve
from workbench.objectives.trial import Trial

__all__ = ["OBJECTIVES", "Objective", "Trial", "accuracy", "complexity", "from_dict", "resolve"]
