"""Time the reports from an empty folder: python -m benchmarks.reports [--quick] [--workers N]."""

import argparse
import os
import tempfile
import time

from workbench.papers.reports import PAPERS, run_reports


def main() -> None:
    """Print each report's wall time and CPU time. Later reports reuse the runs of earlier ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--workers", type=int, default=1, help="with 1, all CPU time is counted")
    options = parser.parse_args()
    print(f"{'report':<10}{'wall (s)':>10}{'CPU (s)':>10}")
    with tempfile.TemporaryDirectory() as out:
        first = _now()
        for name in PAPERS:
            began = _now()
            run_reports(name, out, quick=options.quick, parameters={"workers": options.workers})
            _show(name, began)
        _show("all", first)


def _now() -> tuple[float, float]:
    return time.perf_counter(), sum(os.times()[:4])  # this process and the kernels that have ended


def _show(name: str, since: tuple[float, float]) -> None:
    wall, cpu = (now - then for now, then in zip(_now(), since, strict=True))
    print(f"{name:<10}{wall:>10.0f}{cpu:>10.0f}", flush=True)


if __name__ == "__main__":
    main()
