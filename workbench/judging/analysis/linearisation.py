"""A model's exact linearisation about a steady state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.arrays import Floats
from workbench.judging.analysis import steady
from workbench.model.expression.nodes import Call, Node, Number, Signal, walk
from workbench.model.model import Model
from workbench.model.primitives import FILTERS


@dataclass(frozen=True, eq=False)
class Linearisation:
    """x[k+1] = A x[k] + B u[k] and y[k] = C x[k] + D u[k], in deviations from `point`.

    `point` holds each of `inputs` and the `output`; `rests` says whether that is a steady state.
    The states are past samples of the signals and of the filters. `poles` leaves out those at
    zero that only delay an input, and starts with the slowest.
    """

    inputs: tuple[str, ...]
    output: str
    point: dict[str, float]
    rests: bool
    period: float | None
    gains: dict[str, float]
    poles: np.ndarray
    A: Floats = field(repr=False)
    B: Floats = field(repr=False)
    C: Floats = field(repr=False)
    D: Floats = field(repr=False)

    @property
    def time_constant(self) -> float:
        """The samples in which the slowest mode shrinks by e; infinite if it does not shrink."""
        radius = float(np.abs(self.poles).max(initial=0.0))
        return 0.0 if not radius else -1 / float(np.log(radius)) if radius < 1 else np.inf


def linearise(model: Model, operating_point: Mapping[str, Any] | None = None) -> Linearisation:
    """The linear model that holds for small moves about the steady state of `operating_point`.

    An input that is left out stands in the middle of its training range. A value for the output
    chooses among several steady states, and is taken as it is if there is none.
    """
    point = steady.operating_point(model, operating_point)
    state = steady.steady_state(model, point)
    nodes = [node for term in model.terms for _, node in walk(term)]
    slopes = state.slopes[0]
    read = np.array([isinstance(node, Signal) for node in nodes])
    if not np.isfinite(slopes[read]).all():
        raise ValueError(f"The model is undefined at {point}. Give another operating point.")
    filters = [_recursion(n) for n in nodes if isinstance(n, Call) and n.name in FILTERS]
    poles = np.concatenate([np.roots([1.0, *-each]) for each in (state.feedback[0], *filters)])
    return Linearisation(
        model.inputs,
        model.output,
        point | {model.output: float(state.levels[0])},
        bool(state.rests[0]),
        model.period,
        {name: float(state.gain(name)[0]) for name in model.inputs},
        poles[np.argsort(-np.abs(poles), kind="stable")],
        *_state_space(model, nodes, slopes, sum(map(len, filters))),
    )


def _recursion(node: Call) -> Floats:
    """The weights of a filter's own past."""
    constants = [arg.value for arg in node.args[1:] if isinstance(arg, Number)]
    a1, a2, *_ = FILTERS[node.name].poles(constants[0], constants[-1])
    return np.array([a1, a2] if a2 else [a1])


def _state_space(
    model: Model, nodes: list[Node], slopes: Floats, filter_states: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Write each node's share of the output as a row of weights on the states and the inputs."""
    depths = dict(sorted(model.signals))  # each signal's largest lag
    order = sum(depths.values()) + filter_states
    basis = np.eye(order + len(model.inputs))
    following: list[Floats] = []  # a row for each state's next value

    def delay_line(depth: int) -> Floats:
        """New states, each of which takes over from the one before. The first is left open."""
        line = basis[len(following) : len(following) + depth]
        following.extend(np.vstack([np.zeros(len(basis)), line])[:depth])
        return line

    def feed(line: Floats, row: Floats) -> None:
        if len(line):
            following[line[0].argmax()] = row

    past = {name: delay_line(depth) for name, depth in depths.items()}
    now = dict(zip(model.inputs, basis[order:], strict=True))
    shares: list[Floats] = []
    for node, slope in zip(nodes, slopes, strict=True):
        share = np.zeros(len(basis))
        if isinstance(node, Signal):
            share = slope * (past[node.name][node.lag - 1] if node.lag else now[node.name])
        elif isinstance(node, Call):
            share = np.sum([shares.pop() for _ in node.args], axis=0)
            if node.name in FILTERS:
                weights = _recursion(node)
                line = delay_line(len(weights))
                share = (1 - weights.sum()) * share + weights @ line
                feed(line, share)
        shares.append(share)
    now[model.output] = np.sum(shares, axis=0)
    for name, line in past.items():
        feed(line, now[name])
    system = np.vstack([*following, now[model.output]])
    return system[:-1, :order], system[:-1, order:], system[-1:, :order], system[-1:, order:]
