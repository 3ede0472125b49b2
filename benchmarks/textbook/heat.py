"""Heaters, walls and exchangers. Each docstring lists the plant's own numbers."""

from functools import partial

from benchmarks.textbook.plant import Plant, Values, clip, plant_in

PLANTS: list[Plant] = []
plant = partial(plant_in, PLANTS)


@plant([700, 700], {"power": (10, 90)}, {"temperature": 1}, period=20, numbers=4, hold=35)
def furnace(wall: float, charge: float, power: float) -> Values:
    """A wall that radiates, in kelvin, and a charge that lags it: gain, loss, ambient and lag."""
    return (400 * power - 6e-8 * (wall**4 - 295**4)) / 3e4, (wall - charge) / 160


@plant(
    [20, 18],
    {"heating": (0, 4000), "outside": (-5, 12)},
    {"room": 0},
    period=900,
    numbers=5,
    hold=30,
)
def house(room: float, wall: float, heating: float, outside: float) -> Values:
    """Air and a heavy wall: the heating's gain, and four rates of exchange."""
    inner = 400 * (room - wall)
    return (heating - inner - 60 * (room - outside)) / 2e6, (inner - 120 * (wall - outside)) / 1.5e7


@plant(
    [50, 50, 50, 50],
    {"Q1": (0, 100), "Q2": (0, 100)},
    {"T1": 2, "T2": 3},
    period=6,
    numbers=6,
    hold=35,
)
def heater_board(a: float, b: float, first: float, second: float, q1: float, q2: float) -> Values:
    """Two like heaters with sensors: two gains, and one loss, coupling, ambient and sensor lag."""
    return (
        (0.04 * q1 - 0.06 * (a - 22) - 0.025 * (a - b)) / 8,
        (0.025 * q2 - 0.06 * (b - 22) - 0.025 * (b - a)) / 8,
        (a - first) / 25,
        (b - second) / 25,
    )


@plant([50, 50], {"flow": (0.1, 0.5), "steam": (105, 140)}, {"outlet": 1}, period=2, numbers=4)
def exchanger(water: float, outlet: float, flow: float, steam: float) -> Values:
    """Water heated by steam: its mass, its inlet temperature, the transfer and the sensor's lag."""
    return (flow * (15 - water) + 0.15 * (steam - water)) / 12, (water - outlet) / 9


@plant([60, 60], {"burner": (20, 80)}, {"outlet": 1}, period=5, numbers=5, hold=70, delay=750)
def long_pipe(water: float, outlet: float, burner: float) -> Values:
    """150 samples of dead time, a lag of 60 and a sensor's of 3, with a gain and an offset."""
    return (18 + 0.8 * burner - water) / 300, (water - outlet) / 15


@plant([40, 40], {"power": (2, 8)}, {"air": 1}, period=0.08, numbers=5, hold=12, delay=0.272)
def hair_dryer(wire: float, air: float, power: float) -> Values:
    """3.4 samples of dead time and two lags, with a gain and an offset."""
    return (21 + 4.5 * power - wire) / 0.45, (wire - air) / 0.15


@plant([60, 50, 40], {"power": (0, 40)}, {"middle": 1, "tip": 2}, period=10, numbers=4)
def rod(base: float, middle: float, tip: float, power: float) -> Values:
    """Three like lumps of a rod: gain, conduction, loss and ambient."""
    first, second = 0.8 * (base - middle), 0.8 * (middle - tip)
    return (
        (power - first - 0.15 * (base - 20)) / 60,
        (first - second - 0.15 * (middle - 20)) / 60,
        (second - 0.15 * (tip - 20)) / 60,
    )


@plant([150, 150], {"demand": (0, 100)}, {"oven": 1}, period=10, numbers=6)
def limited_oven(element: float, oven: float, demand: float) -> Values:
    """A heater that saturates at both ends: two limits, two lags, a gain and an offset."""
    return (25 + 2.5 * clip(demand, 20, 75) - element) / 50, (element - oven) / 180
