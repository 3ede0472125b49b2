"""What the default method may build models from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from workbench.data.columns import listed
from workbench.model.expression.nodes import Call, Node, calls, postfix
from workbench.model.functions import expanded
from workbench.model.primitives import OPERATIONS
from workbench.model.system import Function
from workbench.model.template import Template, as_primitive, definitions

_ANY = "any"
_ARITHMETIC = {"add", "sub", "neg", "mul"}


@dataclass(frozen=True)
class Grammar:
    """Built-in `primitives`, the user's own `functions`, and `forbidden` pairs (inner, outer)."""

    primitives: tuple[str, ...]
    functions: tuple[Function, ...] = ()
    forbidden: tuple[tuple[str, str], ...] = ()

    @classmethod
    def read(
        cls,
        primitives: Iterable[str],
        functions: Iterable[str],
        forbidden: Iterable[str],
        template: Template | None,
    ) -> Self:
        """The grammar of a method's settings, with the functions that a template does not call."""
        offered = template.offered if template else ()
        if text := "\n".join(functions):
            own = tuple(map(as_primitive, definitions(text, offered)))
            taken = {
                each.name for each in (*offered, *(template.system.functions if template else ()))
            }
            if twice := taken & {each.name for each in own}:
                raise ValueError(f"The template has a function {listed(sorted(twice))} already.")
            offered += own
        names = [*OPERATIONS, *(each.name for each in offered), _ANY]
        return cls(tuple(primitives), offered, tuple(_pair(text, names) for text in forbidden))

    def has(self, *primitives: str) -> bool:
        """Whether all these primitives may be used."""
        return all(each in self.primitives for each in primitives)

    def nests(self, tree: Node) -> bool:
        """Whether `tree` has no forbidden nesting, either as it is or written out."""
        if not self.forbidden:
            return True
        nodes = (n for n in postfix([tree, expanded(tree, self.functions)]) if type(n) is Call)
        return not any(
            _among(outer, {node.name}) and _among(inner, calls(*node.args))
            for node in nodes
            for inner, outer in self.forbidden
        )


def _among(name: str, operations: set[str]) -> bool:
    return bool(operations - _ARITHMETIC) if name == _ANY else name in operations


def _pair(text: str, names: list[str]) -> tuple[str, str]:
    found = re.fullmatch(r"\s*(\w+)\s+(?:within|in|inside)\s+(\w+)\s*", text)
    if not found or not {found[1], found[2]} <= set(names):
        raise ValueError(
            f"Write a forbidden nesting as 'exp within exp', not {text!r}. The names are "
            f"{', '.join(names)}."
        )
    return found[1], found[2]
