"""What the panels cost a search, how soon they answer, and whether a long run makes them grow.

Run as `python -m benchmarks.panels`. Everything is measured in a real JupyterLab and Chromium.
"""

import argparse
import os
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from benchmarks.browser import Lab, jupyterlab

_SETUP = """
import time, zlib
import numpy as np, pandas as pd, psutil
from scipy.signal import lfilter
import workbench as wb
from widgets import Workbench
from workbench import cases

def usual(**settings):
    return wb.Search(cases.load("level").data, seed=0, checkpoint=False, **settings)

def long_record():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(0, 2, 10_000), 10)
    y = lfilter([0, 0.2], [1, -0.8], np.tanh(u)) + rng.normal(0, 0.01, len(u))
    data = wb.Dataset(pd.DataFrame({"u": u, "y": y}), ["u"], "y")
    return wb.Search(data, seed=0, checkpoint=False).run(3, show_progress=False)

def luck(model, data):
    return zlib.crc32(repr(model.terms).encode()) / 2**32

def bad_luck(model, data):
    return -luck(model, data)

def full_archive():
    # No model beats another on both of these objectives, so all are archived and on the front.
    search = usual(objectives=["rmse", "size", luck, bad_luck])
    return search.run(stop=lambda: len(search.archive) > 4_900, show_progress=False)

def clocks():
    return np.array([time.perf_counter(), time.process_time()])
"""
_HEADLESS = """
app.close()
search, began = usual(workers={workers}), clocks()
search.run({generations}, show_progress=False)
print(*clocks() - began)
"""
_WATCHED = "began = clocks(); await app.start({generations}).wait(); print(*clocks() - began)"

# The milliseconds from an action until the page has changed, and the frame after that is due.
_LATENCY = """([act, done]) => new Promise((resolve) => {
    const $ = (selector) => document.querySelector(selector);
    const began = performance.now();
    const check = () =>
        eval(done) ? resolve(performance.now() - began) : requestAnimationFrame(check);
    eval(act);
    check();
})"""
_PAUSE = "$('.wb-run .wb-primary').click()", "$('.wb-progress .wb-chip').textContent === 'Paused'"
_GOAL = (
    "Object.assign($('input[aria-label^=\"Goal for Size\"]'), {{ value: {0} }}).onchange()",
    "$('.wb-handle[aria-label^=\"Goal for Size\"]').ariaValueNow === '{0}'",
)


def _show(lab: Lab, search: str) -> None:
    lab.python(f"search = {search}")
    lab.run(0)
    lab.python("")
    expect(lab.page.locator(".wb-app")).to_have_count(1)
    expect(lab.page.locator(".wb-stage > svg")).to_have_attribute(
        "data-preferable", lab.python("print(len(search.front))")
    )


def speed(lab: Lab, generations: int, repeats: int) -> None:
    """The same seeded search without panels and with them, turn by turn."""
    print("Speed with the app open, as a share of headless: median (range)")
    for workers in dict.fromkeys([1, os.cpu_count()]):
        wall, cpu = [], []
        for _ in range(repeats):
            alone = lab.python(_HEADLESS.format(workers=workers, generations=generations)).split()
            _show(lab, f"usual(workers={workers})")
            watched = lab.python(_WATCHED.format(generations=generations)).split()
            wall.append(100 * float(alone[0]) / float(watched[0]))
            cpu.append(100 * float(alone[1]) / float(watched[1]))
        print(f"  {workers} workers: clock {_spread(wall, '%')}, CPU time {_spread(cpu, '%')}")


def latency(lab: Lab, repeats: int) -> None:
    """From a click on Pause, or a goal typed during a run, until the page shows it."""
    print("Time to show: median (range)")
    searches = {
        "1,000 rows": "usual().run(5)",
        "100,000 rows": "long_record()",
        "5,000 models": "full_archive()",
    }
    for name, search in searches.items():
        _show(lab, search)
        expect(lab.page.get_by_alt_text("The simulation against")).to_be_attached()
        pauses, goals = [], []
        for turn in range(repeats):
            lab.button("Run").click()
            lab.await_status("Running")
            lab.page.wait_for_timeout(1000)
            goals.append(lab.page.evaluate(_LATENCY, [part.format(90 + turn) for part in _GOAL]))
            lab.page.wait_for_timeout(1000)
            pauses.append(lab.page.evaluate(_LATENCY, list(_PAUSE)))
        archived = lab.python("print(len(search.archive))")
        print(f"  {name} ({archived} archived): pause {_spread(pauses)}, goal {_spread(goals)}")


def growth(lab: Lab, minutes: float) -> None:
    """Memory and the saved notebook, along one run."""
    print("minute  generation  browser heap (MB)  DOM nodes  kernel (MB)  notebook (kB)")
    _show(lab, "usual(workers=1)")
    lab.button("Run").click()
    devtools = lab.page.context.new_cdp_session(lab.page)
    for part in range(1, 6):
        lab.page.wait_for_timeout(minutes * 60_000 / 5)
        lab.command("docmanager:save")
        devtools.send("HeapProfiler.collectGarbage")
        heap = devtools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
        nodes = devtools.send("Memory.getDOMCounters")["nodes"]
        generation, kernel = lab.python(
            "print(search.generation, psutil.Process().memory_info().rss)"
        ).split()
        saved = (lab.folder / "panels.ipynb").stat().st_size / 1e3
        print(
            f"{minutes * part / 5:6.1f}{generation:>12}{heap:19.1f}{nodes:11}"
            f"{int(kernel) / 1e6:13.0f}{saved:15.0f}"
        )


def _spread(values: list[float], unit: str = " ms") -> str:
    return f"{statistics.median(values):.0f}{unit} ({min(values):.0f} to {max(values):.0f})"


def main() -> None:
    """Run the parts that are asked for, or all three."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "latency", "growth"])
    parser.add_argument("--generations", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, jupyterlab(Path(folder)) as lab:
        lab.open("panels.ipynb", "app = Workbench(search)\napp")
        lab.python(_SETUP)
        _show(lab, "usual().run(2)")
        expect(lab.page.get_by_alt_text("The simulation against")).to_be_attached()
        if options.only in (None, "speed"):
            speed(lab, options.generations, options.repeats)
        if options.only in (None, "latency"):
            latency(lab, options.repeats)
        if options.only in (None, "growth"):
            growth(lab, options.minutes)
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f} over five minutes")


if __name__ == "__main__":
    main()
