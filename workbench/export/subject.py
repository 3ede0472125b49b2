"""What is exported, and the comment that introduces it in every language."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.model.equation import Equation

# What would close or open a comment in C or Structured Text, or make a trigraph.
_ACTIVE = re.compile(r"(?<=[/(])\*|\*(?=[/)])|(?<=\?)\?")


@dataclass(frozen=True)
class Subject:
    """An equation, its signals' `units` and fitted `ranges`, and the name of its `time` column."""

    equation: Equation
    units: Mapping[str, str] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    time: str | None = None

    @property
    def timing(self) -> str:
        """A sentence that states the sample period."""
        if not self.equation.dynamic:
            return "Sample period: none, for this is a steady-state model."
        if self.equation.period is None:
            return "Sample period: one row of the fitted data, which had no clock."
        return f"Sample period: {self.equation.period:.12g} s."

    def heading(self, identifiers: Mapping[str, str]) -> list[str]:
        """The equation, its period and its signals, as lines that are safe in any comment."""
        lines = [
            "Exported by mogp-workbench. The code has this equation at full precision:",
            "",
            *textwrap.wrap(repr(self.equation), 90, initial_indent="  ", subsequent_indent=" " * 6),
            "",
            self.timing,
        ]
        for name, identifier in identifiers.items():
            unit = f"in {self.units[name]}" if self.units.get(name) else "unit not stated"
            span = self.ranges.get(name)
            fitted = f", fitted from {span[0]:.6g} to {span[1]:.6g}" if span else ""
            lines.append(f"{identifier}: column {name!r} ({unit}{fitted}).")
        return [_inert(line) for line in lines]


def _inert(line: str) -> str:
    line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
    return _ACTIVE.sub(lambda found: f"\\x{ord(found[0]):x}", line)
