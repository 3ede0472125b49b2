"""The default method: multi-gene genetic programming, fitted to the free-run error."""

from workbench.search.methods.multigene.settings import Multigene

__all__ = ["Multigene"]
