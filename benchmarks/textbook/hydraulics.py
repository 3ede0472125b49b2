"""Tanks, valves and pipes. Each docstring lists the plant's own numbers."""

from functools import partial

from benchmarks.textbook.plant import Plant, Values, clip, orifice, plant_in

PLANTS: list[Plant] = []
plant = partial(plant_in, PLANTS)


@plant([5, 5], {"pump": (1, 5)}, {"level": 1}, period=4, numbers=4, hold=35)
def cascaded_tanks(upper: float, level: float, pump: float) -> Values:
    """One tank drains into another: four rates, less the upper one's scale, and a sensor's zero."""
    between = 0.06 * orifice(upper)
    return 0.04 * pump - between, between - 0.05 * orifice(level - 0.8)


@plant([5, 5], {"pump": (1, 6)}, {"level": 1}, period=4, numbers=5, hold=35)
def overflowing_tanks(upper: float, level: float, pump: float) -> Values:
    """The upper tank spills over a weir: three rates, and the weir's height and width."""
    between = 0.06 * orifice(upper)
    return 0.04 * pump - between - 0.3 * max(upper - 6.5, 0), between - 0.055 * orifice(level)


@plant(
    [12, 12, 2, 2],
    {"pump1": (2, 4), "pump2": (2, 4)},
    {"level1": 0, "level2": 1},
    period=6,
    numbers=8,
    hold=30,
)
def four_tanks(a: float, b: float, c: float, d: float, pump1: float, pump2: float) -> Values:
    """Each pump feeds a lower tank and the other's upper one: four rates for each pair of tanks."""
    third, fourth = 3.1 * orifice(c), 2.5 * orifice(d)
    return (
        (2.0 * pump1 + third - 3.1 * orifice(a)) / 28,
        (1.8 * pump2 + fourth - 2.5 * orifice(b)) / 32,
        (1.5 * pump2 - third) / 45,
        (1.3 * pump1 - fourth) / 50,
    )


@plant(
    [2, 2],
    {"feed": (20, 40), "draw": (25, 35)},
    {"level": 1},
    period=10,
    numbers=2,
    integrates=True,
)
def buffer_tank(true: float, level: float, feed: float, draw: float) -> Values:
    """A hidden integrator between two pumps, behind a damped gauge: the area and the lag."""
    return (feed - draw) / 4000, (true - level) / 80


@plant([20, 20], {"valve": (30, 70)}, {"flow": 1}, period=1, numbers=5, hold=14, play=4)
def worn_valve(pipe: float, flow: float, valve: float) -> Values:
    """A valve with play, before two lags, with a gain and an offset."""
    return (0.5 * valve - 6 - pipe) / 5, (pipe - flow) / 1.5


@plant([50, 3], {"demand": (20, 80)}, {"pressure": 1}, period=1, numbers=5, substeps=3)
def slow_valve(stem: float, pressure: float, demand: float) -> Values:
    """A valve of limited speed fills a vessel: the stem's lag and speed, gain, supply and vent."""
    filling = 0.003 * stem * orifice(7 - pressure)
    return clip((demand - stem) / 2, -2, 2), filling - 0.09 * pressure
