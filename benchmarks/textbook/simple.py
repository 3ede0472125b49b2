"""Random stable linear plants with a dead time, on which only the conditions are hard."""

from numpy.random import Generator

from benchmarks.textbook.plant import Plant, Values


def simple_plant(name: str, order: int, rng: Generator) -> Plant:
    """A plant of first or second order from `u` to `y`, with a gain of either sign."""
    gain = float(rng.choice([-1, 1, 1]) * 10 ** rng.uniform(-0.3, 0.7))
    tau, damping, level = rng.uniform(6, 25), rng.uniform(0.5, 1.5), rng.uniform(20, 200)

    def first(y: float, u: float) -> Values:
        return [(level + gain * (u - 50) - y) / tau]

    def second(y: float, rate: float, u: float) -> Values:
        return rate, (level + gain * (u - 50) - y - damping * tau * rate) / (tau / 2) ** 2

    return Plant(
        name,
        first if order == 1 else second,
        [level, 0.0][:order],
        {"u": (40, 60)},
        {"y": 0},
        period=1.0,
        numbers=order + 3,
        hold=int(rng.integers(30, 70)),
        delay=float(rng.integers(1, 9)),
        substeps=1,
    )
