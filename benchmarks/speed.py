"""Times the search and the simulator, beside each peer that is installed.

    python -m benchmarks.speed [fits] [cores] [start] [simulate] [trees] [scaling]

The peers are mggpy, sysidentpy, fastcan and pyoperon. `cores` and `start` use wall time, and so
need an idle machine; the others use processor time.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from random import Random

import numba
import numpy as np
import pandas as pd

import workbench as wb
from benchmarks import peers
from benchmarks.timing import seconds
from workbench.arrays import Floats
from workbench.model import simulation
from workbench.model.expression.nodes import Node, Number, Signal, call
from workbench.model.lowering import lower

TEN_TERMS = (
    "y[k] = 0.05 + 0.6*y[k-1] - 0.25*y[k-2] + 0.5*u0[k-1] + 0.2*u1[k-2]**2 + 0.1*y[k-1]*u1[k-1]"
    " - 0.1*u0[k-2]**3 + 0.1*u0[k-1]*u1[k-1] - 0.05*y[k-2]*u0[k-2]**2 + 0.02*u1[k-1]"
)
FIRST_GENERATION = """
import time; began = time.perf_counter()
import workbench as wb
from workbench import cases
wb.Search(cases.load("narendra").train).run(1)
print(time.perf_counter() - began)
"""


def by_hand(u0: Floats, u1: Floats, y: Floats) -> None:
    """TEN_TERMS as a loop."""
    for k in range(2, len(y)):
        driven = 0.05 + 0.5 * u0[k - 1] + 0.2 * u1[k - 2] ** 2 - 0.1 * u0[k - 2] ** 3
        driven += 0.1 * u0[k - 1] * u1[k - 1] + 0.02 * u1[k - 1]
        older = driven - (0.25 + 0.05 * u0[k - 2] ** 2) * y[k - 2]
        y[k] = older + (0.6 + 0.1 * u1[k - 1]) * y[k - 1]


def record(rows: int, inputs: int = 2) -> pd.DataFrame:
    """A simulated run of TEN_TERMS with noise, in which only the first two inputs act."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"u{i}": rng.uniform(-1, 1, rows) for i in range(inputs)})
    return table.assign(y=wb.Model.parse(TEN_TERMS).simulate(table) + rng.normal(0, 0.02, rows))


def beside(ours: float, peer: Callable[[Floats, Floats], float], table: pd.DataFrame) -> str:
    """Our rate as a multiple of the peer's on `table`."""
    try:
        theirs = peer(table.drop(columns="y").to_numpy(copy=True), table["y"].to_numpy(copy=True))
    except ImportError:
        return f"{peer.__name__} is not installed"
    return f"{ours / theirs:.3g}× {peer.__name__} ({theirs:.3g})"


def searched(
    table: pd.DataFrame,
    generations: int,
    clock: Callable[[], float] = time.process_time,
    method: str = "default",
    workers: int = 1,
) -> tuple[float, int]:
    """The seconds and the fits that `generations` take, after the first."""
    data = wb.Dataset(table, output="y")
    search = wb.Search(data, method=method, seed=0, workers=workers, checkpoint=False).step()
    began, before = clock(), search.state.evaluations
    search.run(generations, show_progress=False)
    return clock() - began, search.state.evaluations - before


def fits() -> None:
    """Models fitted and scored in free run a second, on one core."""
    for method, rows, generations in (
        ("default", 200, 40),
        ("default", 2000, 15),
        ("mbf-gp", 200, 50),
    ):
        table = record(rows)
        elapsed, count = searched(table, generations, method=method)
        versus = beside(count / elapsed, peers.mggpy, table) if rows == 200 else ""
        print(f"{method}, {rows} rows: {count / elapsed:,.0f} fits a second. {versus}")


def cores() -> None:
    """The same search on one core and on two."""
    for rows, generations in ((200, 30), (2000, 15), (20_000, 10)):
        run_on = partial(searched, record(rows), generations, time.perf_counter)
        one, two = (min(run_on(workers=n)[0] for _ in range(2)) for n in (1, 2))
        print(f"{rows} rows: two cores give {one / two:.2f}×")


def start() -> None:
    """Seconds from `import workbench` to generation 1, with an empty cache and then a full one."""
    with tempfile.TemporaryDirectory() as cache:
        for label in ("first ever run", "later run"):
            command, settings = [sys.executable, "-c", FIRST_GENERATION], {"NUMBA_CACHE_DIR": cache}
            elapsed = float(subprocess.check_output(command, env=os.environ | settings))
            print(f"{label}: {elapsed:.1f} s")


def simulate() -> None:
    """`Model.simulate` on a million rows."""
    table, model, loop = record(1_000_000), wb.Model.parse(TEN_TERMS), numba.njit(by_hand)
    u0, u1, y = (table[name].to_numpy(copy=True) for name in table)
    ours = seconds(lambda: model.simulate(table), 9)
    floor = seconds(lambda: loop(u0, u1, y.copy()), 9)
    print(f"{1e3 * ours:.1f} ms, {ours / floor:.1f}× the time of a hand-written compiled loop")
    for peer in (peers.sysidentpy, peers.fastcan):
        print("rows a second:", beside(len(table) / ours, peer, table[:100_000]))


def trees() -> None:
    """Random steady-state trees of + - * / with 21 nodes, on 100,000 rows."""
    table, rng = record(100_000, 10), Random(0)
    columns = {name: row for row, name in enumerate(table.columns[:-1])}

    def grown(leaves: int) -> Node:
        if leaves == 1:
            return Signal(rng.choice(list(columns))) if rng.random() < 0.7 else Number(rng.gauss())
        left = rng.randint(1, leaves - 1)
        return call(rng.choice(["add", "sub", "mul", "div"]), grown(left), grown(leaves - left))

    records = simulation.warmed(table.to_numpy().T.copy(), np.array([0, len(table)]), 0)
    programs = [lower(wb.Model.of("y", [grown(11)], False)).program(columns) for _ in range(300)]
    rate = (
        300
        * 21
        * len(table)
        / seconds(
            lambda: [simulation.run(each, records, records.initial)[0, 0] for each in programs]
        )
    )
    print(f"{rate:.3g} nodes × rows a second,", beside(rate, peers.operon, table))


def scaling() -> None:
    """Seconds a generation, as the rows and the inputs grow tenfold."""
    for rows, inputs in (
        (1_000, 2),
        (1_000, 20),
        (1_000, 200),
        (10_000, 2),
        (10**5, 2),
        (10**6, 10),
    ):
        print(f"{rows:,} rows, {inputs} inputs: {searched(record(rows, inputs), 5)[0] / 5:.2f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    for part in (fits, cores, start, simulate, trees, scaling):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n{part.__doc__}")
            part()
