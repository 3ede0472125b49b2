"""The ways to search: each supplies selection, breeding and survival to the one loop."""

from workbench.methods import published
from workbench.methods.multigene import Multigene
from workbench.methods.parts import METHODS, Breeder, Method, from_dict, method

__all__ = ["METHODS", "Breeder", "Method", "Multigene", "from_dict", "method", "published"]
