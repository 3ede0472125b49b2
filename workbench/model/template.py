"""A system with unknown parts, checked against the data on which a search is to fill them in."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from workbench.data import Dataset
from workbench.data.columns import listed
from workbench.model.checking import Flaw, check
from workbench.model.dimensions import check_units
from workbench.model.expression.nodes import (
    ZERO,
    Node,
    Number,
    Signal,
    calls,
    map_numbers,
    signals,
    total,
)
from workbench.model.functions import opened_terms
from workbench.model.lowering import lower
from workbench.model.model import Model
from workbench.model.notation import Reader, Shape
from workbench.model.system import Equation, Function, Kind, System


def definitions(text: str, known: Iterable[Function] = ()) -> tuple[Function, ...]:
    """The functions of a text of `def` lines, which may call the `known` ones."""
    reader = Reader(text, known := tuple(known))
    system, own = reader.system, reader.system.functions
    if system.equations or system.named or reader.unknowns:
        raise ValueError("Give only functions, such as 'def soft(x, h) = x/(h + abs(x))'.")
    others = [each for each in known if each.name not in {function.name for function in own}]
    with reader.naming_lines("\n" in text.strip()):
        check(System((Equation("\0", (ZERO,)),), functions=(*own, *others)))
    return own


def as_primitive(function: Function) -> Function:
    """A function with its plain numbers fixed, as a primitive has them."""
    return function._replace(
        body=map_numbers(function.body, lambda n: n if n.name else n._replace(fixed=True))
    )


def with_functions(model: Model, offered: Iterable[Function]) -> Model:
    """`model` with just those of the `offered` functions that it calls, beside its others."""
    spare = {each.name: each for each in offered}
    own = [each for each in model.functions if each.name not in spare]
    trees = [term for each in model.equations for term in each.terms] + [f.body for f in own]
    while new := [spare.pop(name) for name in sorted(calls(*trees) & spare.keys())]:
        own, trees = own + new, [each.body for each in new]
    return replace(model, functions=tuple(own))


@dataclass(frozen=True, eq=False)
class Template:
    """The `system` of a `text`, in which each unknown is a part that is zero so far.

    `shapes` has what is known of each. `offered` are the functions that the equations do not call,
    and `reach` is how many rows back they read an input.
    """

    text: str
    system: Model
    shapes: Mapping[str, list[Shape]]
    offered: tuple[Function, ...]
    reach: int

    @classmethod
    def read(cls, text: str, data: Dataset) -> Self:
        """The template for `data`, or a ValueError that names the line at fault."""
        reader = Reader(text)
        written = reader.system
        functions = tuple(f._replace(found=f.name in reader.unknowns) for f in written.functions)
        system = Model._from_system(
            replace(written, functions=functions, period=data.period or written.period)
        ).without_disturbances()
        with reader.naming_lines():
            sums = {name: total(map(Signal, f.arguments)) for name, f in system.parts.items()}
            depths = lower(system.with_bodies(sums)).depths
            _check_names(system, data)
            _check_observed(system, data)
            check_units(system, {n: unit for n, unit in data.units.items() if n != data.time})
        if system.sampled:
            data.aligned.check_period(written.period)
        used = with_functions(system, (each for each in functions if not each.found)).functions
        offered = tuple(as_primitive(each) for each in functions if each not in used)
        system = replace(system, functions=tuple(each for each in functions if each in used))
        reach = max((depths.get(name, 0) for name in system.inputs), default=0)
        return cls(text, system, reader.unknowns, offered, reach)

    def filled(self, bodies: Mapping[str, Node]) -> Model:
        """The system with these `bodies` for its parts."""
        return with_functions(self.system.with_bodies(bodies), self.offered)

    def completed(self, guess: Model | str) -> Model:
        """A user's own model with the template's parts marked, from `def` lines or as a whole."""
        parts = self.system.parts
        if isinstance(guess, str):
            known = (*self.system.functions, *self.offered)
            if not Reader(guess, known).system.equations:
                own = definitions(guess, known)
                if wrong := [f.name for f in own if f.name not in parts]:
                    raise ValueError(f"{wrong[0]!r} is none of the unknowns: {listed(parts)}.")
                for each in own:
                    if len(each.arguments) != len(wanted := parts[each.name].arguments):
                        raise ValueError(f"The arguments of {each.name!r} are {listed(wanted)}.")
                kept = [f for f in self.system.functions if f.name not in {g.name for g in own}]
                guess = with_functions(replace(self.system, functions=(*kept, *own)), self.offered)
            else:
                guess = Model.parse(guess)
        functions = tuple(each._replace(found=each.name in parts) for each in guess.functions)
        model = replace(guess, functions=functions).checked()
        if _outline(with_functions(model, self.offered), self) != _outline(self.system, self):
            raise ValueError(
                "Every model of this search keeps its template. Give a guess at an unknown part, "
                "such as 'def f(x) = 0.3*sqrt(x)', or the whole template with such lines."
            )
        return model


def _outline(system: System, template: Template) -> object:
    """What every model of a template has in common."""
    blank = system.with_numbers(lambda n: n if n.fixed else Number(0.0, False, n.name))
    offered = {each.name for each in template.offered}
    return (
        {(e.name, e.terms, e.kind == Kind.DIFFERENTIAL, e.low, e.high) for e in blank.equations},
        set(blank.named),
        {f.name: f.found or f for f in blank.functions if f.name not in offered},
    )


def _check_names(system: System, data: Dataset) -> None:
    for name in sorted({*system.values, *system.parts}.intersection(data.inputs)):
        raise Flaw(name, f"{name!r} is an input of the data too. Rename it, or leave that out.")
    for each in system.equations:
        if each.name in data.inputs or (each.hidden and each.name in data.outputs):
            role = "an input" if each.name in data.inputs else "a measured output"
            verb = "be defined" if each.name in data.inputs else "be hidden"
            raise Flaw(each.name, f"{each.name!r} is {role} of the data, so it cannot {verb}.")
        lagged = each.kind != Kind.ALGEBRAIC or System((each,)).dynamic
        if lagged and not data.dynamic:
            raise Flaw(each.name, f"{each.name!r} is dynamic, but the data is of steady states.")
        for name, _ in signals(*each.terms):
            if name in system.parts:
                raise Flaw(
                    each.name,
                    f"The unknown {name!r} needs its arguments, as in {name}(x). An unknown "
                    "number is a `param`.",
                )
            if name not in (*system.defined, *data.inputs, *data.outputs):
                known = {n.casefold(): n for n in (*system.defined, *system.values, *data.inputs)}
                close = difflib.get_close_matches(name.casefold(), known, 1)
                raise Flaw(
                    each.name,
                    f"{name!r} is not defined, and is none of the inputs: {listed(data.inputs)}."
                    + "".join(f" Did you mean {known[other]!r}?" for other in close),
                )
    if lacking := [name for name in data.outputs if name not in system.defined]:
        raise Flaw(
            system.output,
            f"The template is for {listed(system.outputs)}, and has no equation for the data's "
            f"output {listed(lacking)}.",
        )


def _check_observed(system: System, data: Dataset) -> None:
    seen, trees = list(data.outputs), list[Node]()
    for name in seen:  # which grows
        trees += (terms := opened_terms(system, name))
        seen += {each.name for each in signals(*terms) if each.name in system.defined} - {*seen}
    for each in system.equations:
        if each.name not in seen and each.kind != Kind.ALGEBRAIC:
            raise Flaw(
                each.name,
                f"Nothing observes the state {each.name!r}: it is no output of the data, and "
                f"does not act on {listed(data.outputs)}.",
            )
    for name in system.parts.keys() - calls(*trees):
        raise Flaw(name, f"The unknown {name!r} is not used, or not where it acts on an output.")
