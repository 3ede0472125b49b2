"""What is exported, and the comment that introduces it in every language."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from workbench.model import writing
from workbench.model.model import Model

# What would close or open a comment in C or Structured Text, or make a trigraph.
_ACTIVE = re.compile(r"(?<=[/(])\*|\*(?=[/)])|(?<=\?)\?")


@dataclass(frozen=True)
class Subject:
    """The model to export, which is called its `equation`."""

    equation: Model

    @property
    def units(self) -> Mapping[str, str]:
        """The unit of each column that has one."""
        return self.equation.origin.units if self.equation.origin else {}

    @property
    def timing(self) -> list[str]:
        """Sentences that state the sample period and the default warm-up."""
        model = self.equation
        if not model.dynamic:
            return ["Sample period: none, for this is a steady-state model."]
        period = f"{model.period:.12g} s" if model.period else "one row, for the model has no clock"
        warmup = f"{model.warmup} sample{'s' * (model.warmup != 1)}"
        return [f"Sample period: {period}.", f"Default warm-up: {warmup}."]

    def heading(self, identifiers: Mapping[str, str]) -> list[str]:
        """The equations, their timing and their signals, as lines that are safe in any comment."""
        model, lines = self.equation, ["Exported by mogp-workbench. The code has this model:", ""]
        for line in (*writing.plant_lines(model, False), *writing.disturbance_lines(model)):
            lines += textwrap.wrap(line, 90, initial_indent="  ", subsequent_indent=" " * 6)
        lines += ["", *self.timing]
        if model.integrates:
            lines.append(f"Integration: {model.lowerings.scheme(None)}.")
        for name, identifier in identifiers.items():
            unit = f"in {self.units[name]}" if self.units.get(name) else "unit not stated"
            span = model.ranges.get(name)
            fitted = f", fitted from {span[0]:.6g} to {span[1]:.6g}" if span else ""
            lines.append(f"{identifier}: column {name!r} ({unit}{fitted}).")
        return [_inert(line) for line in lines]


def _inert(line: str) -> str:
    line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
    return _ACTIVE.sub(lambda found: f"\\x{ord(found[0]):x}", line)
