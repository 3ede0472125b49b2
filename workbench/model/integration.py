"""One step of differential equations, written out as lines."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from workbench.model.expression.nodes import ONE, Node, Number, call, total

States: TypeAlias = Mapping[str, Node]

_GAMMA, _NUDGE = 0.5, 1e-6
# Rodas3 (Sandu and others, 1997): for each stage its time, and the weights of the earlier stages
# in its state and in its right side.
_RODAS = ((0, (), ()), (0, (0,), (4,)), (1, (2, 0), (1, -1)), (1, (2, 0, 1), (1, -1, -8 / 3)))
_RODAS_SUM = (2, 0, 1, 1)


class Stages(NamedTuple):
    """How to write a stage.

    `rates` gives the derivatives of the named states, at some states and a share of the step.
    `readers` names, for each state, those whose derivatives depend on it. `settled` puts states
    within their limits. `line` names a tree, so that it is computed once.
    """

    rates: Callable[[Iterable[str], States, float], States]
    readers: Mapping[str, list[str]]
    settled: Callable[[States], States]
    line: Callable[[Node], Node]


class Scheme(NamedTuple):
    """So many `substeps` in a sample: classical Runge-Kutta, or a Rosenbrock method if `stiff`."""

    substeps: int = 1
    stiff: bool = False

    def advance(self, stages: Stages, states: States, length: Node) -> States:
        """The states after one substep of this `length`."""
        return (_rosenbrock if self.stiff else _runge_kutta)(stages, states, length)

    def __str__(self) -> str:
        method = "Rosenbrock (Rodas3)" if self.stiff else "Runge-Kutta (RK4)"
        return f"{self.substeps} {method} step{'s' * (self.substeps > 1)} a sample"


SCHEMES = (*(Scheme(2**n) for n in range(1, 7)), *(Scheme(2**n, True) for n in range(3, 7)))
"""From the cheapest to the surest."""


def _times(factor: float, node: Node) -> Node:
    return node if factor == 1 else call("mul", Number(factor, True), node)


def _runge_kutta(stages: Stages, states: States, length: Node) -> States:
    slopes = [stages.rates(states, states, 0.0)]
    for share in (0.5, 0.5, 1.0):
        ahead = {
            name: call("add", state, call("mul", _times(share, length), slopes[-1][name]))
            for name, state in states.items()
        }
        slopes.append(stages.rates(states, stages.settled(ahead), share))
    result = {}
    for name, state in states.items():
        first, second, third, last = (each[name] for each in slopes)
        mean = total([first, _times(2, call("add", second, third)), last])
        result[name] = call("add", state, call("mul", _times(1 / 6, length), mean))
    return result


def _rosenbrock(stages: Stages, states: States, length: Node) -> States:
    """It is L-stable, so any fast mode dies within the step.

    Its Jacobian is by differences, and has only the entries that can differ from zero.
    """
    names, line, reach = list(states), stages.line, _times(_GAMMA, length)
    first = stages.rates(names, states, 0.0)
    matrix: dict[tuple[str, str], Node] = {(name, name): ONE for name in names}

    def lessen(row: str, column: str, by: Node) -> None:
        old = matrix.get((row, column))
        matrix[row, column] = line(call("neg", by) if old is None else call("sub", old, by))

    for column in names:
        nudge = line(_times(_NUDGE, call("add", call("abs", states[column]), Number(_NUDGE, True))))
        nudged = {**states, column: line(call("add", states[column], nudge))}
        for row, rate in stages.rates(stages.readers[column], nudged, 0.0).items():
            lessen(
                row, column, call("mul", reach, call("div", call("sub", rate, first[row]), nudge))
            )
    for i, pivot in enumerate(names):  # its LU factors
        columns = [column for column in names[i + 1 :] if (pivot, column) in matrix]
        for row in (row for row in names[i + 1 :] if (row, pivot) in matrix):
            matrix[row, pivot] = line(call("div", matrix[row, pivot], matrix[pivot, pivot]))
            for column in columns:
                lessen(row, column, call("mul", matrix[row, pivot], matrix[pivot, column]))

    def solved(right: dict[str, Node]) -> States:
        def rest(row: str, columns: list[str]) -> Node:
            known = (call("mul", matrix[row, c], right[c]) for c in columns if (row, c) in matrix)
            return total([right[row], *(call("neg", each) for each in known)])

        for i, row in enumerate(names):
            right[row] = line(rest(row, names[:i]))
        for i, row in reversed(list(enumerate(names))):
            right[row] = line(call("div", rest(row, names[i + 1 :]), matrix[row, row]))
        return right

    moves: list[States] = []

    def mixed(base: States, weights: tuple[float, ...]) -> dict[str, Node]:
        parts = [(weight, move) for weight, move in zip(weights, moves, strict=True) if weight]
        return {
            name: total([base[name], *(_times(w, move[name]) for w, move in parts)])
            for name in names
        }

    for time, ahead, coupling in _RODAS:
        rates = stages.rates(names, stages.settled(mixed(states, ahead)), time) if time else first
        driven = {name: call("mul", reach, rates[name]) for name in names}
        moves.append(solved(mixed(driven, tuple(_GAMMA * weight for weight in coupling))))
    return mixed(states, _RODAS_SUM)
