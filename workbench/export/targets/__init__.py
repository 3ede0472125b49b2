"""The languages. Each module here declares a `TARGET`, which goes by the module's name."""

from importlib import import_module
from pkgutil import iter_modules

from workbench.export.target import Target

_NAMES = ["python", *(module.name for module in iter_modules(__path__))]  # menus offer the first

TARGETS: dict[str, Target] = {name: import_module(f"{__name__}.{name}").TARGET for name in _NAMES}
"""Every target by its name."""
