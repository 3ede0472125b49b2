"""The default method: multi-gene genetic programming, fitted to the free-run error."""

from workbench.methods.multigene.breeder import Multigene

__all__ = ["Multigene"]
