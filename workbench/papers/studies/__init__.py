"""Repeated runs of several methods on the same data, and the statistics that compare them.

`figures` and `diagrams` load matplotlib, and so are imported by name.
"""

from workbench.papers.studies import claims, fronts, published
from workbench.papers.studies.contenders import Contender, Evolved, Linear, Trained
from workbench.papers.studies.plan import Plan
from workbench.papers.studies.results import Study
from workbench.papers.studies.running import run
from workbench.papers.studies.scoring import Split, baselines_for, errors, genes, scores
from workbench.papers.studies.staircase import staircase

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
