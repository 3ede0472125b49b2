"""The search loop, its archive and steering log, and the choice of a model."""

from workbench.search.loop import Search
from workbench.search.state import Change, Milestone

__all__ = ["Change", "Milestone", "Search"]
