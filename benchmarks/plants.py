"""Seeded, simulated plants of many kinds, whose noise-free output is known."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

from workbench.arrays import Floats

TEST_ROWS, SETTLING = 1000, 200


def lag(signal: Floats, tau: float, delay: int = 1) -> Floats:
    """A first-order lag of unit gain, after a dead time."""
    pole = np.exp(-1 / tau)
    return np.asarray(lfilter([0.0] * delay + [1 - pole], [1, -pole], signal))


def ring(signal: Floats, radius: float, period: float) -> Floats:
    """An underdamped second-order lag of unit gain."""
    poles = [1, -2 * radius * np.cos(2 * np.pi / period), radius**2]
    return np.asarray(lfilter([0, sum(poles) / 2, sum(poles) / 2], poles, signal))


def iterate(step: Callable[[Floats, int], float], rows: int) -> Floats:
    """y[k] = step(y, k), from rest."""
    y = np.zeros(rows)
    for k in range(4, rows):
        y[k] = step(y, k)
    return y


def _tanks(u: Floats, v: Floats, r: float) -> Floats:
    def level(inflow: Floats) -> Floats:
        return iterate(
            lambda y, k: max(y[k - 1] + 0.1 * r * (inflow[k - 1] - y[k - 1] ** 0.5), 0), len(u)
        )

    return level(np.sqrt(level(1.1 + u)))


def _reactor(u: Floats, v: Floats, r: float) -> Floats:
    flow, rate = 0.12 + 0.06 * u, 0.1 * r * np.exp(1.2 * lag(v, 6))
    return iterate(
        lambda y, k: y[k - 1] + flow[k - 1] * (1 - y[k - 1]) - rate[k] * y[k - 1] ** 2, len(u)
    )


def _duffing(u: Floats, v: Floats, r: float) -> Floats:
    return iterate(
        lambda y, k: 1.5 * y[k - 1] - 0.8 * y[k - 2] - 0.1 * r * y[k - 1] ** 3 + 0.25 * u[k - 1],
        len(u),
    )


def _rational(u: Floats, v: Floats, r: float) -> Floats:
    return iterate(
        lambda y, k: 1.2 * r * y[k - 1] / (1 + y[k - 1] ** 2) + (1.3 * u[k - 1]) ** 3, len(u)
    )


def _bilinear(u: Floats, v: Floats, r: float) -> Floats:
    return iterate(lambda y, k: (0.75 + 0.15 * r * v[k - 1]) * y[k - 1] + 0.3 * u[k - 2], len(u))


def _polynomial(u: Floats, v: Floats, r: float) -> Floats:
    def step(y: Floats, k: int) -> float:
        return float(
            0.6 * y[k - 1]
            - 0.2 * y[k - 2]
            + 0.5 * u[k - 1]
            + 0.3 * r * v[k - 3] ** 2
            + 0.2 * y[k - 1] * u[k - 2]
        )

    return iterate(step, len(u))


def _rate_limited(u: Floats, v: Floats, r: float) -> Floats:
    return lag(
        iterate(lambda y, k: y[k - 1] + np.clip(u[k - 1] - y[k - 1], -0.15 * r, 0.15 * r), len(u)),
        3,
    )


def _overflow(u: Floats, v: Floats, r: float) -> Floats:
    """Two tanks, of which the first spills partly into the second when it is full."""
    upper, lower, levels = 0.4, 0.4, []
    for flow in 0.7 + 0.9 * lag(u, 4):
        upper = max(upper + 0.05 * r * (flow - upper**0.5), 0.0)
        spill, upper = max(upper - 1.0, 0.0), min(upper, 1.0)
        lower = min(max(lower + 0.06 * (upper**0.5 - lower**0.5) + 0.6 * spill, 0.0), 1.1)
        levels.append(lower)
    return np.array(levels)


# For each kind: how many inputs act, and the output from two inputs in [-1, 1] and a number near 1.
KINDS: dict[str, tuple[int, Callable[[Floats, Floats, float], Floats]]] = {
    "linear": (2, lambda u, v, r: lag(lag(u, 5 * r), 2) - 0.6 * lag(v, 12, 4)),
    "wiener": (1, lambda u, v, r: np.exp(1.2 * lag(lag(u, 4 * r), 2))),
    "hammerstein": (1, lambda u, v, r: lag(u + 0.8 * u**2 - 0.5 * u**3, 8 * r, 3)),
    "sandwich": (1, lambda u, v, r: lag(np.tanh(3 * lag(u, 5 * r) + 0.5), 7)),
    "saturating": (2, lambda u, v, r: lag(np.clip(u + 0.5 * v, -0.4, 0.7), 6 * r)),
    "dead_zone": (1, lambda u, v, r: ring(u - np.clip(u, -0.3, 0.3), 0.8, 14 * r)),
    "oscillatory": (1, lambda u, v, r: ring(u + 0.3 * u**2, 0.95, 17 * r)),
    "rectified": (1, lambda u, v, r: np.abs(ring(lag(u, 2), 0.85, 12 * r) + 0.2)),
    "integrating": (2, lambda u, v, r: np.cumsum(lag(u - u.mean() - 0.7 * (v - v.mean()), 2 * r))),
    "dead_time": (1, lambda u, v, r: lag(np.tanh(1.5 * u), 5, round(24 * r))),
    "inverse": (2, lambda u, v, r: (2 * lag(u, 12 * r) - lag(u, 2)) * (1 + 0.4 * lag(v, 3))),
    "tanks": (1, _tanks),
    "reactor": (2, _reactor),
    "duffing": (1, _duffing),
    "rational": (1, _rational),
    "bilinear": (2, _bilinear),
    "polynomial": (2, _polynomial),
    "rate_limited": (1, _rate_limited),
    "overflow": (1, _overflow),
}


@dataclass(frozen=True)
class Plant:
    """A noisy training record, and a noise-free test record, in arbitrary units."""

    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    noise: float
    irrelevant: tuple[str, ...]


def _excitation(rng: Generator, rows: int, style: int) -> Floats:
    if style == 0:
        return np.tanh(3 * lag(lag(rng.normal(size=rows), 4), 2))
    holds = rng.integers(1, 5 if style == 1 else 25, size=rows)
    return np.repeat(rng.uniform(-1, 1, rows), holds)[:rows]


def plant(
    kind: str, rows: int = 1000, coloured: bool = False, seed: int = 0, noise_share: float = 0.1
) -> Plant:
    """A plant with output noise, and perhaps inputs that do nothing."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind), rows])
    acting, respond = KINDS[kind]
    style, spare = int(rng.integers(3)), int(rng.integers(3))
    inputs = np.array(
        [_excitation(rng, SETTLING + rows + TEST_ROWS, style) for _ in range(2 + spare)]
    )
    clean = respond(inputs[0], inputs[1], rng.uniform(0.8, 1.2))
    signals = np.array([*inputs[: acting + spare], clean])[:, SETTLING:]
    scales = 10 ** rng.uniform(-1, 2, (len(signals), 1))
    signals = scales * (signals + rng.choice([0.0, 1.5, 8.0], (len(signals), 1)))
    names = [f"u{i}" for i in range(acting + spare)]
    table = pd.DataFrame(signals.T, columns=[*names, "y"])
    noise = rng.normal(size=rows)
    noise = lag(noise, 10, 0) + 0.05 * rng.normal(size=rows) if coloured else noise
    level = noise_share * float(table["y"][:rows].std())
    train = table[:rows].assign(y=table["y"][:rows] + level * noise / noise.std())
    name = f"{kind} {rows} {'coloured' if coloured else 'white'}"
    return Plant(name, train, table[rows:], level, tuple(names[acting:]))


def plants(seed: int = 0) -> list[Plant]:
    """Every kind twice: 1,000 rows with white noise, and 300 or 3,000 rows with coloured noise."""
    return [
        plant(kind, (3000 if i % 3 == 2 else 300) if coloured else 1000, coloured, seed)
        for coloured, (i, kind) in product((False, True), enumerate(KINDS))
    ]
