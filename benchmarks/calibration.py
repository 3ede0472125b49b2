"""How often the residual tests raise a false alarm, and how often they find a missing term.

    python -m benchmarks.calibration [--trials 2000] [--only false-alarms|layouts|detection|speed]

The layouts and detection take a quarter of the trials. All data is simulated.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

from workbench.arrays import Floats
from workbench.judging.residuals import Correlator, correlation_tests

ROWS = 600
Signal = Callable[[Generator, int], Floats]


def white(rng: Generator, rows: int) -> Floats:
    """Gaussian noise."""
    return rng.normal(size=rows)


def autoregression(pole: float) -> Signal:
    """A stationary first-order autoregression."""
    return lambda rng, rows: np.asarray(lfilter([1], [1, -pole], white(rng, rows + 300)))[300:]


def stepped(rng: Generator, rows: int) -> Floats:
    """Levels from 100 to 105, each held for 10 to 40 samples."""
    return np.repeat(rng.uniform(100, 105, rows), rng.integers(10, 41, rows))[:rows]


def binary(rng: Generator, rows: int) -> Floats:
    """A switch that flips on one sample in ten."""
    return (np.cumsum(rng.random(rows) < 0.1) % 2).astype(np.float64)


def heavy_tailed(rng: Generator, rows: int) -> Floats:
    """Student's t with three degrees of freedom."""
    return rng.standard_t(3, rows)


coloured, slow = autoregression(0.9), autoregression(0.98)
NOISES = {"white": white, "AR(0.9)": coloured}
INPUTS = {"white": white, "slow": slow, "stepped": stepped}


def experiment(rng: Generator, noise: Signal, *inputs: Signal, rows: int = ROWS) -> dict[str, Any]:
    """The arguments of `correlation_tests` for residuals that owe nothing to the inputs."""
    table = pd.DataFrame({f"u{i}": signal(rng, rows) for i, signal in enumerate(inputs)})
    return {"residuals": noise(rng, rows), "input_table": table}


def sparse(rng: Generator, noise: Signal) -> dict[str, Any]:
    """An output measured on a random fifth of the rows."""
    case = experiment(rng, noise, stepped, rows=2 * ROWS)
    case["residuals"][rng.random(2 * ROWS) > 0.2] = np.nan
    return case


def short_experiments(rng: Generator, noise: Signal) -> dict[str, Any]:
    """Forty experiments of 15 rows."""
    cases = [experiment(rng, noise, slow, rows=15) for _ in range(40)]
    return {key: [case[key] for case in cases] for key in cases[0]}


LAYOUTS: dict[str, Callable[[Generator, Signal], dict[str, Any]]] = {
    "four inputs": lambda rng, noise: experiment(rng, noise, white, slow, stepped, binary),
    "binary input": lambda rng, noise: experiment(rng, noise, binary),
    "100 rows": lambda rng, noise: experiment(rng, noise, stepped, rows=100),
    "sparse output": sparse,
    "short experiments": short_experiments,
}


def false_alarms(case: Callable[..., dict[str, Any]], *signals: Signal, trials: int) -> pd.Series:
    """The share of trials in which each family of tests objects."""
    rng = np.random.default_rng(1)
    results = (correlation_tests(**case(rng, *signals)) for _ in range(trials))
    alarms = [(r.passed is False, r.white is False, bool(r.feedback)) for r in results]
    return pd.DataFrame(alarms, columns=["not passed", "not white", "feedback"]).mean()


def steady_state(rng: Generator, noise: Signal) -> dict[str, Any]:
    """A hundred steady states of three inputs."""
    return experiment(rng, noise, white, white, binary, rows=100) | {"lags": 0}


def detection(power: int, noise: Signal, trials: int) -> pd.Series:
    """How often a missing u[k-lag] ** power of 0.3 noise deviations is caught, and named first."""
    rng, found = np.random.default_rng(2), []
    for _ in range(trials):
        lag, u, residuals = int(rng.integers(1, 31)), white(rng, ROWS + 30), noise(rng, ROWS)
        term = u[30 - lag : -lag] ** power
        residuals += 0.3 * residuals.std() * (term - term.mean()) / term.std()
        result = correlation_tests(residuals, u[30:])
        cause = f"residuals follow u[k-{lag}]" + "²" * (power == 2)
        found.append((result.passed is False, result.hints[:1] == [cause]))
    return pd.DataFrame(found, columns=["caught", "named first"]).mean()


def speed(rows: int) -> pd.Series:
    """CPU milliseconds for four inputs, beside NumPy dot products of the same count as Φ's."""
    case = experiment(np.random.default_rng(3), coloured, white, slow, stepped, white, rows=rows)
    residuals, inputs = case["residuals"], case["input_table"].to_numpy().T.copy()
    correlator = Correlator(inputs, np.array([0, rows]), np.ones(rows, dtype=bool))
    jobs: dict[str, Callable[[], object]] = {
        "Φ": lambda: correlator(residuals).excess,
        "NumPy": lambda: [residuals[t:] @ inputs[0, : rows - t] for t in list(range(21)) * 17],
        "verdicts": lambda: correlation_tests(**case),
    }
    times = {}
    for name, job in jobs.items():
        job()
        start, runs = time.process_time(), 0
        while time.process_time() < start + 0.5:
            job()
            runs += 1
        times[name] = 1e3 * (time.process_time() - start) / runs
    return pd.Series(times | {"NumPy / Φ": times["NumPy"] / times["Φ"]})


def main() -> None:
    """Print each table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--only", choices=["false-alarms", "layouts", "detection", "speed"])
    arguments = parser.parse_args()
    trials, fewer = arguments.trials, arguments.trials // 4
    tables: dict[str, Callable[[], dict[str, pd.Series]]] = {
        "false-alarms": lambda: {
            f"{n} noise, {i} input": false_alarms(experiment, noise, signal, trials=trials)
            for n, noise in NOISES.items()
            for i, signal in INPUTS.items()
        },
        "layouts": lambda: {
            **{
                f"{n} noise, {name}": false_alarms(layout, noise, trials=fewer)
                for n, noise in NOISES.items()
                for name, layout in LAYOUTS.items()
            },
            "heavy tails": false_alarms(experiment, heavy_tailed, stepped, trials=fewer),
            "steady state": false_alarms(steady_state, white, trials=fewer),
        },
        "detection": lambda: {
            f"{n} noise, power {power}": detection(power, noise, fewer)
            for n, noise in NOISES.items()
            for power in (1, 2)
        },
        "speed": lambda: {f"{rows:,} rows": speed(rows) for rows in (200, 1000, 100_000)},
    }
    for name in [arguments.only] if arguments.only else tables:
        print(f"\n{name}\n{pd.DataFrame(tables[name]()).T.round(3)}", flush=True)


if __name__ == "__main__":
    main()
