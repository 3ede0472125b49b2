"""Simulated plants of which an engineer knows the balance, and not one or two of the laws."""

from collections.abc import Callable, Mapping
from math import exp, sqrt, tanh
from typing import Any, NamedTuple

from benchmarks.textbook.plant import Plant, Rates, Values, orifice


class Part(NamedTuple):
    """The true `law` of an unknown, and its `arguments` in each use, from the states and inputs.

    `written` is the same law in the notation, of x and y.
    """

    law: Callable[..., float]
    written: str
    arguments: Callable[..., list[tuple[float, ...]]]


class GreyBox(NamedTuple):
    """A plant, its `template`, the true `values` of the named numbers, and its unknown `parts`."""

    plant: Plant
    template: str
    values: Mapping[str, float]
    parts: Mapping[str, Part]


GREY_BOXES: dict[str, GreyBox] = {}


def grey_box(
    template: str,
    values: Mapping[str, float],
    parts: Mapping[str, Part],
    start: Values,
    inputs: dict[str, tuple[float, float]],
    outputs: dict[str, int | Callable[..., float]],
    period: float,
    **settings: Any,
) -> Callable[[Rates], Rates]:
    """A decorator that declares the plant of these rates, under the function's name."""

    def add(rates: Rates) -> Rates:
        plant = Plant(rates.__name__, rates, start, inputs, outputs, period, 0, **settings)
        GREY_BOXES[plant.name] = GreyBox(plant, template, values, parts)
        return rates

    return add


def _outflow(level: float) -> float:
    return 0.5 * sqrt(max(level, 0))


@grey_box(
    """
    param area = 5
    unknown outflow
    d(level)/dt = (inflow - outflow(level))/area
    """,
    {"area": 12},
    {"outflow": Part(_outflow, "param(0.5)*sqrt(max(x, 0))", lambda level, _: [(level,)])},
    [2],
    {"inflow": (0.1, 1.2)},
    {"level": 0},
    5,
    hold=40,
)
def tank(level: float, inflow: float) -> Values:
    """Torricelli's outflow."""
    return [(inflow - _outflow(level)) / 12]


def _weir(level: float) -> float:
    return float(0.4 * max(level - 1, 0) ** 1.5)


@grey_box(
    """
    const upper_area = 8
    param area = 10
    unknown drain, weir
    d(upper)/dt = (inflow - drain(upper))/upper_area
    d(level)/dt = (drain(upper) - weir(level))/area
    """,
    {"area": 20},
    {
        "drain": Part(_outflow, "param(0.5)*sqrt(max(x, 0))", lambda upper, *_: [(upper,)]),
        "weir": Part(
            _weir, "param(0.4)*max(x - param(1), 0)**1.5", lambda _, level, __: [(level,)]
        ),
    },
    [2, 2],
    {"inflow": (0.1, 1.2)},
    {"upper": 0, "level": 1},
    4,
    hold=40,
)
def tank_and_weir(upper: float, level: float, inflow: float) -> Values:
    """Two unknown flows, one over a weir."""
    return (inflow - _outflow(upper)) / 8, (_outflow(upper) - _weir(level)) / 20


@grey_box(
    """
    hidden upper in (0, inf)
    param area = 5
    unknown outflow
    d(upper)/dt = (inflow - outflow(upper))/area
    d(level)/dt = (outflow(upper) - outflow(level))/(2*area)
    """,
    {"area": 8},
    {
        "outflow": Part(
            _outflow, "param(0.5)*sqrt(max(x, 0))", lambda upper, level, _: [(upper,), (level,)]
        )
    },
    [2, 2],
    {"inflow": (0.1, 1.2)},
    {"level": 1},
    8,
    hold=40,
)
def twin_tanks(upper: float, level: float, inflow: float) -> Values:
    """One law that is used twice, once of a hidden level."""
    return (inflow - _outflow(upper)) / 8, (_outflow(upper) - _outflow(level)) / 16


def _growth(substrate: float) -> float:
    return 0.5 * substrate / (1.2 + substrate)


@grey_box(
    """
    param biomass_yield = 0.3
    unknown growth
    d(biomass)/dt = (growth(substrate) - dilution)*biomass
    d(substrate)/dt = dilution*(10 - substrate) - growth(substrate)*biomass/biomass_yield
    """,
    {"biomass_yield": 0.5},
    {
        "growth": Part(
            _growth, "param(0.5)*x/(param(1.2) + x)", lambda _, substrate, __: [(substrate,)]
        )
    },
    [4.5, 1],
    {"dilution": (0.05, 0.43)},
    {"biomass": 0, "substrate": 1},
    0.5,
    hold=40,
    substeps=8,
)
def chemostat(biomass: float, substrate: float, dilution: float) -> Values:
    """Monod's rate of growth."""
    grown = _growth(substrate) * biomass
    return grown - dilution * biomass, dilution * (10 - substrate) - grown / 0.5


def _uptake(substrate: float) -> float:
    return 0.3 * substrate / (0.5 + substrate + substrate**2 / 4)


@grey_box(
    """
    param residence = 5
    unknown uptake
    d(substrate)/dt = (feed - substrate)/residence - uptake(substrate)
    """,
    {"residence": 10},
    {
        "uptake": Part(
            _uptake,
            "param(0.3)*x/(param(0.5) + x + x**2/param(4))",
            lambda substrate, _: [(substrate,)],
        )
    },
    [2],
    {"feed": (0.2, 9)},
    {"substrate": 0},
    1,
    substeps=4,
)
def inhibited_enzyme(substrate: float, feed: float) -> Values:
    """Haldane's rate, which falls again."""
    return [(feed - substrate) / 10 - _uptake(substrate)]


def _rate_constant(temperature: float) -> float:
    return 1.2e9 * exp(-8750 / temperature)


@grey_box(
    """
    param residence = 30
    unknown rate
    d(product)/dt = rate(temperature)*(feed - product) - product/residence
    """,
    {"residence": 60},
    {
        "rate": Part(
            _rate_constant,
            "param(1.2e9)*exp(-param(8750)/x)",
            lambda _, temperature, __: [(temperature,)],
        )
    },
    [0.5],
    {"temperature": (320, 370), "feed": (0.5, 1.5)},
    {"product": 0},
    4,
)
def heated_reactor(product: float, temperature: float, feed: float) -> Values:
    """Arrhenius's rate."""
    return [_rate_constant(temperature) * (feed - product) - product / 60]


def _reaction(reactant: float, temperature: float) -> float:
    return _rate_constant(temperature) * reactant**2


@grey_box(
    """
    param residence = 30, heat = 10, cooling = 0.05
    unknown reaction
    d(reactant)/dt = (feed - reactant)/residence - reaction(reactant, temperature)
    d(temperature)/dt = (340 - temperature)/residence + heat*reaction(reactant, temperature)
        - cooling*(temperature - jacket)
    """,
    {"residence": 60, "heat": 40, "cooling": 0.03},
    {
        "reaction": Part(
            _reaction,
            "param(1.2e9)*exp(-param(8750)/y)*x**2",
            lambda reactant, temperature, *_: [(reactant, temperature)],
        )
    },
    [0.6, 345],
    {"jacket": (310, 360), "feed": (0.5, 1.5)},
    {"reactant": 0, "temperature": 1},
    5,
)
def exothermic_reactor(reactant: float, temperature: float, jacket: float, feed: float) -> Values:
    """A rate of the second order, in two arguments, that stands in two balances."""
    rate = _reaction(reactant, temperature)
    warming = (340 - temperature) / 60 + 40 * rate - 0.03 * (temperature - jacket)
    return (feed - reactant) / 60 - rate, warming


def _friction(speed: float) -> float:
    return 1.5 * speed + 2 * tanh(speed / 0.1)


@grey_box(
    """
    hidden speed
    param mass = 2, stiffness = 5
    unknown friction
    d(position)/dt = speed
    d(speed)/dt = (force - stiffness*position - friction(speed))/mass
    """,
    {"mass": 3, "stiffness": 12},
    {
        "friction": Part(
            _friction, "param(1.5)*x + param(2)*tanh(x/param(0.1))", lambda _, speed, __: [(speed,)]
        )
    },
    [0, 0],
    {"force": (-12, 12)},
    {"position": 0},
    0.1,
    hold=15,
    substeps=4,
)
def sliding_mass(position: float, speed: float, force: float) -> Values:
    """Dry and viscous friction, of a hidden speed."""
    return speed, (force - 12 * position - _friction(speed)) / 3


def _loss(temperature: float) -> float:
    return 0.05 * (temperature - 295) + 2e-10 * (temperature**4 - 295**4)


@grey_box(
    """
    param capacity = 50
    unknown loss
    d(temperature)/dt = (power - loss(temperature))/capacity
    """,
    {"capacity": 20},
    {
        "loss": Part(
            _loss,
            "param(0.05)*(x - 295) + param(2e-10)*(x**4 - 295**4)",
            lambda temperature, _: [(temperature,)],
        )
    },
    [700],
    {"power": (5, 200)},
    {"temperature": 0},
    4,
    hold=40,
)
def furnace(temperature: float, power: float) -> Values:
    """Radiation beside convection."""
    return [(power - _loss(temperature)) / 20]


def _drag(speed: float) -> float:
    return 150 + 0.42 * speed**2


@grey_box(
    """
    param mass = 1000
    unknown resistance
    d(speed)/dt = (thrust - resistance(speed))/mass
    """,
    {"mass": 1400},
    {"resistance": Part(_drag, "param(150) + param(0.42)*x**2", lambda speed, _: [(speed,)])},
    [30],
    {"thrust": (160, 1200)},
    {"speed": 0},
    5,
)
def car(speed: float, thrust: float) -> Values:
    """Rolling resistance and drag."""
    return [(thrust - _drag(speed)) / 1400]


def _valve(opening: float) -> float:
    return float(0.04 * 25**opening)


@grey_box(
    """
    param area = 5
    const drain = 0.5
    unknown valve
    output level in (0, inf)
    d(level)/dt = (valve(delay(opening, 12)) - drain*sqrt(level))/area
    """,
    {"area": 12},
    {"valve": Part(_valve, "param(0.04)*param(25)**x", lambda _, opening: [(opening,)])},
    [0.2],
    {"opening": (0.3, 1)},
    {"level": 0},
    3,
    hold=20,
    delay=12,
)
def valve(level: float, opening: float) -> Values:
    """An equal-percentage valve, after a dead time."""
    return [(_valve(opening) - _outflow(level)) / 12]


def _spring(position: float) -> float:
    return 4 * position + 3 * position**3


def _damper(speed: float) -> float:
    return 0.8 * speed * abs(speed)


@grey_box(
    """
    hidden speed
    param mass = 1
    unknown spring zero at zero, damper zero at zero
    d(position)/dt = speed
    d(speed)/dt = (force - spring(position) - damper(speed))/mass
    """,
    {"mass": 2},
    {
        "spring": Part(_spring, "param(4)*x + param(3)*x**3", lambda position, *_: [(position,)]),
        "damper": Part(_damper, "param(0.8)*x*abs(x)", lambda _, speed, __: [(speed,)]),
    },
    [0, 0],
    {"force": (-8, 8)},
    {"position": 0},
    0.1,
)
def hardening_spring(position: float, speed: float, force: float) -> Values:
    """Two unknown forces."""
    return speed, (force - _spring(position) - _damper(speed)) / 2


def _link(head: float) -> float:
    return 0.6 * orifice(head)


@grey_box(
    """
    param area = 5, drain = 0.1
    unknown link increasing and zero at zero
    output left in (0, inf), right in (0, inf)
    d(left)/dt = (pump - link(left - right) - drain*sqrt(left))/area
    d(right)/dt = (feed + link(left - right) - drain*sqrt(right))/area
    """,
    {"area": 10, "drain": 0.3},
    {
        "link": Part(
            _link, "param(0.6)*x/sqrt(abs(x) + 1e-6)", lambda left, right, *_: [(left - right,)]
        )
    },
    [3, 3],
    {"pump": (0, 1), "feed": (0, 1)},
    {"left": 0, "right": 1},
    3,
    substeps=8,
)
def linked_tanks(left: float, right: float, pump: float, feed: float) -> Values:
    """An orifice through which the flow turns round."""
    flow = _link(left - right)
    return (pump - flow - 0.3 * orifice(left)) / 10, (feed + flow - 0.3 * orifice(right)) / 10
