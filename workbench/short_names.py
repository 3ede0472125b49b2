"""Lets users import a public module by its short name, whichever folder holds it."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_FOLDERS = {
    "data": ("reading",),
    "judging": ("analysis", "plots", "residuals"),
    "model": ("expression", "primitives"),
    "papers": ("baselines", "cases", "reports", "studies"),
    "search": ("methods", "objectives", "population", "preferences"),
}
_PLACES = {"workbench.methods.published": "workbench.papers.methods"} | {
    f"workbench.{name}": f"workbench.{folder}.{name}"
    for folder, names in _FOLDERS.items()
    for name in names
}


class _ShortNames(MetaPathFinder, Loader):
    """Makes `workbench.cases.wiener` the very module `workbench.papers.cases.wiener`."""

    def find_spec(self, fullname: str, *_: object) -> ModuleSpec | None:
        for short, place in _PLACES.items():
            if f"{fullname}.".startswith(f"{short}.") and not fullname.endswith(".__main__"):
                real = place + fullname.removeprefix(short)
                return ModuleSpec(fullname, self, loader_state=real, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)


def install() -> None:
    """Make the short names importable."""
    sys.meta_path.insert(0, _ShortNames())
