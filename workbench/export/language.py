"""A programming language: its table of spellings, and the template around the one description."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files

from workbench.export.equations import Equations
from workbench.export.formulas import Formulas
from workbench.export.layout import StateLayout
from workbench.export.statements import Printer
from workbench.export.subject import Subject
from workbench.model import divergence, steady
from workbench.model.expression.printing import OPERATORS, Dialect
from workbench.model.kernels import estimator, settling
from workbench.model.primitives import PRIMITIVES


@dataclass(frozen=True)
class Language:
    """A language's spellings, and the Jinja `template` of its export.

    `syntax` has a pattern for each construct, where it is not as in C. `functions` may repeat
    `{0}` and `{1}`, and a primitive that is not among them is spelt by its definition, or else as
    `library` of its name. Arrays count from `base`. A `batch` export also runs whole tables.
    """

    template: str
    syntax: Mapping[str, str]
    functions: dict[str, str]
    number: Callable[[float], str] = repr
    library: Callable[[str], str] = str
    base: int = 0
    batch: bool = False

    def render(self, subject: Subject, elastic: bool = False, **extras: object) -> str:
        """The template, given the `fields` of the state and the `procedures` that take a sample.

        In it, `heading` takes the mark of a comment, `ports` are the fields that hold signals,
        `fed` counts the lines that are fed back, and `levels` are the outputs' known sizes.
        """
        import jinja2

        model, layout = subject.equation, StateLayout(subject.equation, elastic)
        repeats = {name for name, text in self.functions.items() if text.count("{0}") > 1}
        jinja = jinja2.Environment(
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            undefined=jinja2.StrictUndefined,
        )
        jinja.filters["literal"], jinja.tests["finite"] = ascii, math.isfinite
        names = {each.name: f"out_{each.stem}" for each in layout.outputs}
        names |= {each.name: f"in_{each.stem}" for each in layout.inputs}
        ports = [*names.values(), *(f"hidden_{each.stem}" for each in layout.hidden)]
        facts = vars(layout) | {
            **{"model": model, "layout": layout, "ports": ports, "batch": self.batch},
            **{"dynamic": model.dynamic, "several": len(model.outputs) > 1},
            **{"settling": settling, "estimator": estimator, "divergence": divergence},
            "equations": Equations(layout, Formulas(repeats)),
            "guesses": steady.resting_guesses(layout.program),
        }
        source = (files(__package__) / "sample.jinja").read_text()
        sample = jinja.from_string(source).make_module(facts)
        constants = {n: v for n, v in (facts | vars(sample)).items() if isinstance(v, int)}
        functions = {
            name: f"{self.library(name)}({', '.join(['{}'] * primitive.arity)})"
            for name, primitive in PRIMITIVES.items()
        }
        dialect = Dialect(
            self.number, lambda leaf: leaf.name, OPERATORS, functions | self.functions
        )
        printer = Printer(str(sample), constants, layout.name, self.syntax, dialect, self.base)
        return jinja.from_string(self.template).render(
            facts,
            heading=lambda mark: "\n".join((mark + s).rstrip() for s in subject.heading(names)),
            fields=printer.fields,
            procedures=printer.procedures,
            locals=printer.locals,
            fed=int(steady.remembered(layout.program).sum()),
            levels=[float(max(map(abs, model.ranges.get(name, [0])))) for name in model.outputs],
            **extras,
        )
