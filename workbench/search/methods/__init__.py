"""The ways to search: each supplies selection, breeding and survival to the one loop."""

from importlib import import_module
from pkgutil import iter_modules

from workbench.search.methods.multigene import Multigene
from workbench.search.methods.parts import METHODS, Breeder, Method, from_dict, method

__all__ = ["METHODS", "Breeder", "Method", "Multigene", "from_dict", "method"]

for _module in iter_modules(__path__):  # each declares its methods as it loads
    import_module(f"{__name__}.{_module.name}")
published = import_module("workbench.papers.methods")
