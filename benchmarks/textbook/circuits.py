"""Circuits, in SI units. Each docstring lists the plant's own numbers."""

from functools import partial

from benchmarks.textbook.plant import Plant, Values, plant_in

PLANTS: list[Plant] = []
plant = partial(plant_in, PLANTS)


@plant([0, 2], {"source": (0, 5)}, {"voltage": 1}, period=1e-4, numbers=2, hold=12)
def series_rlc(current: float, voltage: float, source: float) -> Values:
    """A resonance of unit gain: its frequency and damping."""
    return (source - voltage - 12 * current) / 0.02, current / 5e-6


@plant([2, 0, 2, 0, 2], {"source": (0, 5)}, {"voltage": 4}, period=2e-5, numbers=6, hold=4)
def lc_ladder(a: float, i: float, b: float, j: float, c: float, source: float) -> Values:
    """A lightly damped filter of fifth order with no zeros: five coefficients and a gain."""
    return (
        ((source - a) / 50 - i) / 1.5e-6,
        (a - b) / 2e-3,
        (i - j) / 2e-6,
        (b - c) / 2.5e-3,
        (j - c / 600) / 1.2e-6,
    )


@plant([2, 24], {"duty": (0.3, 0.65)}, {"voltage": 1}, period=2e-4, numbers=5, hold=16)
def boost_converter(current: float, voltage: float, duty: float) -> Values:
    """The averaged converter: supply, resonance, the coil's loss, the load, and 1 - duty."""
    return (
        (12 - 0.3 * current - (1 - duty) * voltage) / 1e-3,
        ((1 - duty) * current - voltage / 15) / 2.2e-4,
    )


@plant([3, 3], {"source": (0, 10)}, {"voltage": 1}, period=1e-3, numbers=4, hold=10)
def peak_detector(held: float, voltage: float, source: float) -> Values:
    """A diode charges a capacitor before a buffered filter: its drop and three time constants."""
    return max(source - held - 0.7, 0) / 3e-3 - held / 0.03, (held - voltage) / 4e-3
