"""Repeated runs of several methods on the same data, and the statistics that compare them.

`figures` and `diagrams` load matplotlib, and so are imported by name.
"""

from workbench.studies import claims, fronts, published
from workbench.studies.contenders import Contender, Evolved, Linear, Trained
from workbench.studies.plan import Plan
from workbench.studies.results import Study
from workbench.studies.running import run
from workbench.studies.scoring import Split, baselines_for, errors, genes, scores
from workbench.studies.staircase import staircase

__all__ = [
    "Contender",
    "Evolved",
    "Linear",
    "Plan",
    "Split",
    "Study",
    "Trained",
    "baselines_for",
    "claims",
    "errors",
    "fronts",
    "genes",
    "published",
    "run",
    "scores",
    "staircase",
]
