"""Writes a structure as a system that an engineer can read."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import count

from workbench.model.expression.nodes import (
    DELAY,
    Call,
    Node,
    Number,
    Signal,
    call,
    leaves,
    map_numbers,
    negated,
    postfix,
    size,
    total,
)
from workbench.model.system import Equation, Kind, System
from workbench.search.methods.states.structure import Source, Structure, Term, Variable
from workbench.search.methods.states.trees import Trees
from workbench.search.methods.states.units import measured_states, rate_of


class Writer:
    """`names` has the name of each state, and `system` gives the whole system."""

    def __init__(
        self, structure: Structure, inputs: Sequence[str], outputs: Sequence[str], period: float
    ) -> None:
        self._own, self._trees, self._inputs = structure, Trees(structure), inputs
        self._period, self._taken, self._outputs = period, {*inputs, *outputs}, outputs
        self._plays: dict[tuple[int, str], Equation] = {}
        self.names = {
            state: outputs[j]
            for state, j in measured_states(structure, len(outputs)).items()
            if [structure.weight(term) for term in structure.of(~j)] == [1]
        }
        for state in sorted(
            structure.starts, key=lambda each: rate_of(structure, each) is not None
        ):
            if state not in self.names:
                integral = self.names.get(rate_of(structure, state))  # type: ignore[arg-type]
                self.names[state] = self._fresh(
                    f"{integral}_rate" if integral else "x", not integral
                )

    def _fresh(self, stem: str, numbered: bool = False) -> str:
        names = (f"{stem}{n or ''}" for n in count(int(numbered)))
        self._taken.add(name := next(each for each in names if each not in self._taken))
        return name

    def _read(self, variable: Variable) -> Node:
        if not isinstance(variable, Source):
            return Signal(self.names[variable])
        tree: Node = Signal(self._inputs[variable.column])
        if variable.play:
            if (key := (variable.column, variable.play)) not in self._plays:
                name, gap = self._fresh(f"{tree[0]}_position"), self._trees.number(variable.play)
                held = call("max", call("sub", tree, gap._replace(name="")), Signal(name, 1))
                self._plays[key] = Equation(name, (call("min", tree, held),), hidden=True)
            tree = Signal(self._plays[key].name)
        if seconds := self._own.value(variable.delay) * self._period:
            tree = call(DELAY, tree, Number(seconds, False, variable.delay))
        return tree

    def _term(self, term: Term, weight: Number) -> Node:
        if not term.factors:
            return weight
        product = self._trees.product(term.factors, self._read)
        if weight.fixed and abs(weight.value) == 1:
            return product if weight.value > 0 else negated(product)
        return call("mul", weight, product)

    def _sum(self, terms: list[Term]) -> list[Node]:
        """A weight that stands twice is written as positive, so that its terms read alike."""
        own, trees = self._own, list[Node]()
        for name in dict.fromkeys(term.weight for term in terms):
            weight, group = self._trees.number(name), [t for t in terms if t.weight == name]
            size, value = weight._replace(value=abs(weight.value)), own.weight(group[0])
            if group[1:]:
                signs = (Number(math.copysign(1, own.weight(term)), True) for term in group)
                trees.append(call("mul", size, total(map(self._term, group, signs))))
            elif weight.fixed or sum(term.weight == name for term in own.terms) == 1:
                trees.append(self._term(group[0], Number(value, weight.fixed)))
            else:
                tree = self._term(group[0], size)
                trees.append(tree if value > 0 else call("neg", tree))
        return trees

    def _ordered(self, line: int) -> list[Term]:
        """What drives an equation, then its constant, then what its own state does."""
        own = self._own
        return sorted(own.of(line), key=lambda t: (t.reads(line), not t.factors, own.weight(t) < 0))

    def _rate(self, state: int) -> list[Node]:
        """(what it settles to - state)/time constant, where it has one."""
        own, terms = self._own, self._ordered(state)
        decay = next((term for term in terms if term.linear_in == state), None)
        shared = {term.weight for term in own.terms if term.line != state}
        apart = any(t.weight in shared or t.weight in own.pinned for t in terms)
        if not decay or own.weight(decay) >= 0 or apart or rate_of(own, state) is not None:
            return self._sum(terms)
        tau = -1 / own.weight(decay)
        gains = (Number(own.weight(t) * tau, t.weight == decay.weight) for t in terms)
        gains = (each._replace(value=round(each.value)) if each.fixed else each for each in gains)
        return [call("div", total(map(self._term, terms, gains)), Number(tau))]

    def system(self) -> System:
        """The outputs' equations, then the hidden states', then the parts that those share."""
        own, found = self._own, {}
        for j, name in enumerate(self._outputs):
            found[name] = Equation(name, tuple(self._sum(self._ordered(~j))), Kind.ALGEBRAIC)
        for state, name in self.names.items():
            levels = {
                e.side: self._trees.number(e.level)._replace(name="")
                for e in own.limits
                if e.state == state
            }
            terms, hidden = (
                tuple(self._rate(state)) or (Number(0.0, True),),
                name not in self._outputs,
            )
            found[name] = Equation(
                name, terms, Kind.DIFFERENTIAL, hidden, levels.get(-1), levels.get(1)
            )
        equations = [*found.values()]
        while part := _repeated([term for each in equations for term in each.terms]):
            stem = part.args[0][0] if part.name == DELAY else None
            signal = Signal(self._fresh(f"{stem}_delayed" if stem else "z", not stem))
            equations = [
                e._replace(terms=tuple(_naming(t, part, signal) for t in e.terms))
                for e in equations
            ]
            equations.append(Equation(signal.name, (part,), Kind.ALGEBRAIC, True))
        plain = (
            e._replace(terms=tuple(map_numbers(t, _unnamed) for t in e.terms)) for e in equations
        )
        return System((*plain, *self._plays.values()))


def _unnamed(number: Number) -> Number:
    return number._replace(name="")


def _repeated(trees: list[Node]) -> Call | None:
    """The largest part that holds a fitted number and stands more than once."""
    counts = Counter(node for node in postfix(trees) if isinstance(node, Call))
    parts = (
        part
        for part, uses in counts.items()
        if uses > 1
        and part.name != "neg"
        and any(type(n) is Number and n.name for n in leaves(part))
    )
    return max(parts, key=size, default=None)


def _naming(tree: Node, part: Call, name: Signal) -> Node:
    if not isinstance(tree, Call):
        return tree
    return (
        name if tree == part else Call(tree.name, tuple(_naming(a, part, name) for a in tree.args))
    )
