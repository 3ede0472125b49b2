"""Reactors and mixers. Each docstring lists the plant's own numbers."""

from functools import partial
from math import asinh, exp, log

from benchmarks.textbook.plant import Plant, Values, plant_in

PLANTS: list[Plant] = []
plant = partial(plant_in, PLANTS)


@plant([2, 1], {"dilution": (8, 50)}, {"product": 1}, period=15, numbers=5, hold=14)
def van_de_vusse(a: float, b: float, dilution: float) -> Values:
    """A → B → C and 2A → D, with an inverse response: volume, feed and three rate constants."""
    return (
        (dilution * (10 - a) - 50 * a - 10 * a * a) / 3600,
        (50 * a - (100 + dilution) * b) / 3600,
    )


@plant([0.8, 330], {"coolant": (285, 312)}, {"temperature": 1}, period=6, numbers=7, hold=20)
def exothermic_reactor(c: float, t: float, coolant: float) -> Values:
    """A cooled tank: dilution, rate, activation, heat of reaction, cooling, loss and the feed."""
    rate = c * exp(8750 / 350 - 8750 / t)
    return (1 - c - rate) / 60, (350 - t + 120 * rate + 2.1 * (coolant - t)) / 60


@plant([0, 7], {"base": (8, 14)}, {"pH": 1}, period=5, numbers=6, hold=20)
def neutraliser(excess: float, ph: float, base: float) -> Values:
    """A mixer, a titration curve and a probe: two lags, gain, acid, and the curve's two."""
    return (base - 10.4 - excess) / 50, (7 + 2 * asinh(2 * excess) / log(10) - ph) / 12


@plant([0.5] * 3, {"flow": (0.5, 2), "feed": (0.6, 1.4)}, {"outlet": 2}, period=10, numbers=2)
def reactor_train(a: float, b: float, c: float, flow: float, feed: float) -> Values:
    """Three like tanks with a reaction of second order: the volume and the rate constant."""
    return [flow * (up - x) / 90 - 0.006 * x * x for up, x in ((feed, a), (a, b), (b, c))]


@plant(
    [0.5, 0.3, 0.2, 330],
    {"flow": (0.5, 2), "heater": (20, 80)},
    {"reactant": 0, "product": 1, "waste": 2},
    period=20,
    numbers=7,
)
def series_reaction(a: float, b: float, c: float, t: float, flow: float, heater: float) -> Values:
    """A → B → C at a hidden temperature: volume, feed, two rates, two activations and a lag."""
    first, second = 0.006 * exp(0.05 * (t - 330)) * a, 0.003 * exp(0.03 * (t - 330)) * b
    return (
        flow * (2 - a) / 300 - first,
        first - second - flow * b / 300,
        second - flow * c / 300,
        (300 + 0.6 * heater - t) / 200,
    )
