"""A model's exact linearisation about a steady state."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.arrays import Floats
from workbench.judging.analysis import operating
from workbench.model.expression.nodes import DELAY, Call, Node, signals
from workbench.model.model import Model
from workbench.model.primitives import FILTERS
from workbench.model.steady import Slopes, remembered


@dataclass(frozen=True, eq=False)
class Linearisation:
    """x[k+1] = A x[k] + B u[k] and y[k] = C x[k] + D u[k], in deviations from `point`.

    `point` holds every signal, and `rests` says whether that is a steady state. `gains` is by
    input, or by output and then by input if there are several `outputs`. The states are past
    samples of the signals and of the filters. `poles` leaves out those at zero that only delay an
    input, and starts with the slowest.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    point: dict[str, float]
    rests: bool
    period: float | None
    gains: dict[str, Any]
    poles: np.ndarray
    A: Floats = field(repr=False)
    B: Floats = field(repr=False)
    C: Floats = field(repr=False)
    D: Floats = field(repr=False)

    @property
    def output(self) -> str:
        """The first of `outputs`."""
        return self.outputs[0]

    @property
    def time_constant(self) -> float:
        """The samples in which the slowest mode shrinks by e; infinite if it does not shrink."""
        radius = float(np.abs(self.poles).max(initial=0.0))
        return 0.0 if not radius else -1 / float(np.log(radius)) if radius < 1 else np.inf


def linearise(model: Model, operating_point: operating.Point = None) -> Linearisation:
    """The linear model that holds for small moves about the steady state of `operating_point`.

    An input that is left out stands in the middle of its training range. A value for an output
    chooses among several steady states, and is taken as it is if there is none.
    """
    point = operating.operating_point(model, operating_point)
    plant = operating.plant_near(model, point)
    state = operating.steady_states(model, point, plant)
    slopes = state.slopes(False)
    following, now = state_space(slopes, len(model.inputs))
    order, shown = len(following), now[state.shown]
    if not all(np.isfinite(each).all() for each in (slopes.values, following, shown)):
        raise ValueError(f"The model is undefined at {point}. Give another operating point.")
    levels = np.where(remembered(plant.program), state.levels, slopes.values[:, : state.shown.stop])
    levels += plant.program.lines["offset"]
    poles = np.linalg.eigvals(slopes.transition(len(now))[0][0])
    rows = [dict(zip(model.inputs, row, strict=True)) for row in state.gains[0].tolist()]
    return Linearisation(
        model.inputs,
        model.outputs,
        point | {name: float(levels[0, plant.step.places[name]]) for name in model.defined},
        bool(state.rests[0]),
        model.period,
        dict(zip(model.outputs, rows, strict=True)) if rows[1:] else rows[0],
        poles[np.argsort(-np.abs(poles), kind="stable")],
        *np.hsplit(following, [order]),
        *np.hsplit(shown, [order]),
    )


def is_linear(model: Model) -> bool:
    """Whether the model is linear as it is written, and so its own linearisation."""

    def linear(node: Node) -> bool:
        if not (isinstance(node, Call) and signals(node)):
            return True
        moving = [bool(signals(arg)) for arg in node.args]
        scaled = node.name in ("div", DELAY, *FILTERS) and not any(moving[1:])
        allowed = (
            scaled or node.name in ("add", "sub", "neg") or (node.name == "mul" and not all(moving))
        )
        return allowed and all(map(linear, node.args))

    return not model.has_corners and all(
        linear(term) for each in model.equations for term in each.terms
    )


def state_space(slopes: Slopes, inputs: int) -> tuple[Floats, Floats]:
    """The next state and the present signals, as rows of weights on the state and the inputs."""
    reads = [tuple(read) for read in slopes.reads.tolist()]
    depths = {read[:2]: read[2] for read in reads}
    states = [(*source, lag + 1) for source, depth in depths.items() for lag in range(depth)]
    columns = {read: n for n, read in enumerate([*states, *((1, i, 0) for i in range(inputs))])}
    now = np.zeros((slopes.values.shape[1], len(columns)))
    now[:, [columns[read] for read in reads]] = slopes.jacobians[0]
    following = np.zeros((len(states), len(columns)))
    for row, (is_input, source, lag) in zip(following, states, strict=True):
        if is_input or lag > 1:
            row[columns[is_input, source, lag - 1]] = 1.0
        else:
            row[:] = now[source]
    return following, now
