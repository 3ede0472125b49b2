"""Masses, springs and drives, in SI units. Each docstring lists the plant's own numbers."""

from functools import partial
from math import sin, tanh

from benchmarks.textbook.plant import Plant, Values, plant_in

PLANTS: list[Plant] = []
plant = partial(plant_in, PLANTS)


@plant([0, 0], {"force": (-20, 40)}, {"position": 0}, period=0.02, numbers=4, hold=8)
def hardening_spring(x: float, v: float, force: float) -> Values:
    """Duffing's oscillator: gain, damping, and a linear and a cubic stiffness."""
    return v, (force - 150 * x - 9000 * x**3 - 4 * v) / 1.5


@plant([0.3, 0], {"torque": (-1, 3.4)}, {"angle": 0}, period=0.08, numbers=3, hold=10)
def pendulum(angle: float, rate: float, torque: float) -> Values:
    """A driven pendulum that swings to a radian and more: gain, weight and damping."""
    return rate, (torque - 4.9 * sin(angle) - 0.55 * rate) / 0.25


@plant([0.1, 0, 0.1, 0], {"force": (0, 30)}, {"load": 2}, period=0.06, numbers=6, hold=6)
def two_masses(x: float, v: float, load: float, w: float, force: float) -> Values:
    """Two lightly damped modes and no zeros: four coefficients, a gain and an offset."""
    spring = 60 * (x - load + 0.5)
    return v, (force - 100 * x - 2.5 * v - spring) / 1.5, w, spring - 0.8 * w


@plant([0.2, 60], {"voltage": (-8, 16)}, {"speed": 1}, period=0.01, numbers=6, substeps=4)
def motor_friction(current: float, speed: float, voltage: float) -> Values:
    """A motor: gain, two rates, back voltage, and the dry friction's size and width."""
    friction = 0.05 * tanh(speed / 2) + 2e-4 * speed
    return (voltage - 2 * current - 0.05 * speed) / 0.06, (0.05 * current - friction) / 2e-4


@plant(
    [0.5, 0],
    {"voltage": (-5, 5)},
    {"position": 0},
    period=0.05,
    numbers=4,
    hold=14,
    integrates=True,
    substeps=4,
)
def carriage(x: float, v: float, voltage: float) -> Values:
    """A positioning stage: gain, viscous friction, and the dry friction's size and width."""
    return v, (6 * voltage - 20 * v - 7 * tanh(v / 0.03)) / 5


@plant(
    [1, 0, 0],
    {"voltage": (-2, 4)},
    {"pulses": lambda drive, speed, stretch: abs(speed)},
    period=0.02,
    numbers=4,
    hold=10,
    monotonic=False,
)
def belt_drive(drive: float, speed: float, stretch: float, voltage: float) -> Values:
    """A lag and a resonance, read by a counter that is blind to direction: three and a gain."""
    return (1.2 * voltage - drive) / 0.12, 300 * stretch - 7 * speed, drive - speed


@plant(
    [30, 0.1, 30],
    {"torque": (1, 5), "brake": (0, 1.5)},
    {"motor": 0, "load": 2},
    period=0.02,
    numbers=6,
    hold=15,
)
def flexible_shaft(motor: float, twist: float, load: float, torque: float, brake: float) -> Values:
    """Two inertias on a shaft: a gain, a friction and a stiffness for each."""
    return (
        (torque - 2 * twist - 0.04 * motor) / 0.01,
        motor - load,
        (2 * twist - 0.03 * load - brake) / 0.02,
    )
