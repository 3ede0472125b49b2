"""Writes a step in a programming language, from that language's table and template."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench.export.step import Step, defined
from workbench.export.subject import Subject
from workbench.model import simulation
from workbench.model.expression.nodes import Call, Node, Signal, total
from workbench.model.expression.printing import Dialect
from workbench.model.primitives import PRIMITIVES


class Formula(NamedTuple):
    """The (name, text) of each temporary to set first, and then a sum's `terms`, with signs."""

    temporaries: list[tuple[str, str]]
    terms: list[str]


@dataclass(frozen=True)
class Language:
    """A language's spellings, and the Jinja `template` of its export.

    `operators` and `functions` are as in `Dialect`, but a function's template may repeat `{0}` and
    `{1}`. A primitive in neither is spelt by its definition, or else as `library` of its name.
    """

    template: str
    number: Callable[[float], str]
    signal: Callable[[Step, Signal], str]
    operators: Mapping[str, str]
    functions: Mapping[str, str] = field(default_factory=dict)
    library: Callable[[str], str] = str

    def render(self, subject: Subject, **extras: object) -> str:
        """The template, filled in for `subject`.

        In it, `fed` says whether the output is fed back, and `level` how large that is known to be.
        """
        import jinja2

        equation, step = subject.equation, Step.of(subject.equation)
        writer = _Writer(self, step)
        environment = jinja2.Environment(
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            undefined=jinja2.StrictUndefined,
        )
        environment.filters |= {"number": self.number, "literal": ascii}
        return environment.from_string(self.template).render(
            step=step,
            equation=equation,
            lag=equation.max_lag,
            fed=step.output.lag > 0,
            inputs=[each.name for each in step.inputs],
            signals=[each.name for each in step.inputs] + [each.name for each in step.filters],
            heading=subject.heading({each.column: name for name, each in step.variables.items()}),
            filters=[(each, writer.formula([each.source])) for each in step.filters],
            formula=writer.formula(step.terms),
            temporaries=list(writer.temporaries),
            guesses=simulation.resting_guesses(equation),
            newton_steps=simulation.NEWTON_STEPS,
            level=float(max(map(abs, subject.ranges.get(equation.output, [0.0])))),
            **extras,
        )


class _Writer:
    """Names each argument that would be written twice, so that nesting cannot blow the text up."""

    def __init__(self, language: Language, step: Step) -> None:
        self.temporaries: dict[str, str] = {}
        self._spelt = {"add", "sub", *language.operators, *language.functions}
        by_library = {
            name: f"{language.library(name)}({', '.join(['{}'] * primitive.arity)})"
            for name, primitive in PRIMITIVES.items()
        }

        def signal(leaf: Signal) -> str:
            local = not leaf.name or leaf.name in self.temporaries
            return leaf.name if local else language.signal(step, leaf)

        functions = {**by_library, **language.functions}
        self._dialect = Dialect(language.number, signal, language.operators, functions)

    def formula(self, terms: list[Node] | tuple[Node, ...]) -> Formula:
        earlier = len(self.temporaries)
        first, *rest = map(self._lowered, terms)
        signed = [total([Signal(""), term]) for term in rest]  # the blank gives a term its sign
        lines = [self._dialect.write(node).strip() for node in (first, *signed)]
        return Formula(list(self.temporaries.items())[earlier:], lines)

    def _lowered(self, node: Node) -> Node:
        if not isinstance(node, Call):
            return node
        args = tuple(map(self._lowered, node.args))
        if node.name not in self._spelt and PRIMITIVES[node.name].definition:
            return self._lowered(defined(node.name, map(self._named, args)))
        if self._dialect.functions[node.name].count("{0}") > 1:
            args = tuple(map(self._named, args))
        return Call(node.name, args)

    def _named(self, node: Node) -> Node:
        if not isinstance(node, Call):
            return node
        name = f"t{len(self.temporaries) + 1}"
        self.temporaries[name] = self._dialect.write(node)
        return Signal(name)
