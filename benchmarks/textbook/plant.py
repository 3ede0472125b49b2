"""A plant in continuous time: its Runge-Kutta step, its rest and its gains."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.integrate import odeint
from scipy.optimize import root

from workbench.arrays import Floats

Values = Sequence[float]
Rates = Callable[..., Values]


def clip(value: float, low: float, high: float) -> float:
    """The nearest value within the limits."""
    return min(max(value, low), high)


def orifice(head: float) -> float:
    """Torricelli's law, for a head of either sign."""
    return math.copysign(math.sqrt(abs(head)), head)


@dataclass(frozen=True, eq=False)
class Plant:
    """dx/dt = rates(*x, *u) in seconds, with the inputs held between samples.

    `numbers` is the fewest free constants that write it, with the scale and origin of each hidden
    state chosen to save them. Offsets, limits and dead times count. Whole powers and roots do not.
    """

    name: str
    rates: Rates
    start: Values  # a state near rest, with each input in the middle of its range
    inputs: dict[str, tuple[float, float]]  # the range of each
    outputs: dict[str, int | Callable[..., float]]  # a state's place, or a function of the states
    period: float
    numbers: int
    hold: int = 25  # the mean count of samples between an input's steps
    delay: float = 0.0  # of the first input, in seconds
    play: float = 0.0  # the first input moves this far either way before it acts
    integrates: bool = False  # it rests only with each input in the middle of its range
    monotonic: bool = True  # the first input's gain on the first output keeps its sign
    substeps: int = 2

    @property
    def middle(self) -> Floats:
        """The middle of each input's range."""
        return np.array([(low + high) / 2 for low, high in self.inputs.values()])

    @property
    def reach(self) -> Floats:
        """Half of each input's range."""
        return np.array([(high - low) / 2 for low, high in self.inputs.values()])

    @property
    def has_gain(self) -> bool:
        """Whether constant inputs lead to one state of rest."""
        return not (self.integrates or self.play)

    def read(self, x: Values) -> list[float]:
        """The outputs in this state."""
        return [each(*x) if callable(each) else x[each] for each in self.outputs.values()]

    def advanced(self, x: Values, u: Values, seconds: float) -> Values:
        """The state so much later, by the classical Runge-Kutta rule."""
        count, rates = math.ceil(self.substeps * seconds / self.period - 1e-9), self.rates
        for _ in range(count):
            h = seconds / count
            a = rates(*x, *u)
            b = rates(*[v + h / 2 * r for v, r in zip(x, a, strict=True)], *u)
            c = rates(*[v + h / 2 * r for v, r in zip(x, b, strict=True)], *u)
            d = rates(*[v + h * r for v, r in zip(x, c, strict=True)], *u)
            x = [
                v + h / 6 * (p + 2 * (q + r) + s)
                for v, p, q, r, s in zip(x, a, b, c, d, strict=True)
            ]
        return x

    def rest(self, u: Floats) -> Values:
        """The state in which these inputs leave it."""
        if self.integrates:
            return self.start

        def rates(x: Any, _: float = 0.0) -> Floats:
            return np.array(self.rates(*x.tolist(), *u.tolist()))

        near = odeint(rates, self.start, [0, 500 * self.period], rtol=1e-4, mxstep=20_000)[-1]
        return list(map(float, root(rates, near, tol=1e-13).x))

    def gains(self, u: Floats) -> Floats:
        """The steady-state gains at these inputs, [output, input]; NaN where there are none."""
        if not self.has_gain:
            return np.full((len(self.outputs), len(self.inputs)), np.nan)
        steps = 1e-3 * self.reach
        changes = [
            np.subtract(self.read(self.rest(u + step)), self.read(self.rest(u - step)))
            for step in np.diag(steps)
        ]
        return np.asarray(np.transpose(changes) / (2 * steps))

    def run(
        self,
        drive: Callable[[int, Values], Values],
        rows: int,
        before: Floats,
        period: float | None = None,
    ) -> tuple[Floats, Floats]:
        """Inputs and outputs, [row, signal], from rest at the inputs `before`.

        `drive` gives each row's inputs from its number and its outputs.
        """
        period = period or self.period
        whole, share = divmod(round(self.delay / period, 9), 1)
        x, inputs, outputs = self.rest(before), [], []
        acting = [float(before[0])] * (int(whole) + 1)
        for row in range(rows):
            outputs.append(self.read(x))
            inputs.append(u := drive(row, outputs[-1]))
            acting.append(clip(acting[-1], u[0] - self.play, u[0] + self.play))
            x = self.advanced(x, [acting[row], *u[1:]], share * period)
            x = self.advanced(x, [acting[row + 1], *u[1:]], (1 - share) * period)
        return np.array(inputs), np.array(outputs)


def plant_in(
    plants: list[Plant],
    start: Values,
    inputs: dict[str, tuple[float, float]],
    outputs: dict[str, int | Callable[..., float]],
    **settings: Any,
) -> Callable[[Rates], Rates]:
    """A decorator that adds the plant of these rates to a list, under the function's name."""

    def add(rates: Rates) -> Rates:
        plants.append(Plant(rates.__name__, rates, start, inputs, outputs, **settings))
        return rates

    return add
