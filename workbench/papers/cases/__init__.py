"""The papers' case studies, as seeded simulators."""

from workbench.papers.cases.catalogue import CASES, Case, load

__all__ = ["CASES", "Case", "load"]
