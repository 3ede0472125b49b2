"""Write each case study's default data as CSV: `python -m workbench.cases FOLDER`."""

import argparse
from pathlib import Path

import pandas as pd

from workbench.papers.cases.catalogue import CASES, PARTS, load


def write_tables(folder: Path) -> None:
    """Write a file for each part of each case; a stand-in says so in its files' names."""
    for case in map(load, CASES):
        (folder / case.name).mkdir(parents=True, exist_ok=True)
        stem = f"{case.name}_simulated_stand_in" if case.stand_in else case.name
        for part in PARTS:
            table: pd.DataFrame = getattr(case, part).frame
            path = folder / case.name / f"{stem}_{part}.csv"
            table.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m workbench.papers.cases", description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write, with a subfolder for each case")
    write_tables(parser.parse_args().folder)
