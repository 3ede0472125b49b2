"""`workbench report`: the study notebooks as HTML."""

import json
from argparse import Namespace

from papermill import PapermillExecutionError

from workbench.papers.reports import run_reports


def run(options: Namespace) -> None:
    """Run the notebooks, and print the path of each report."""
    parameters = {name: _value(text) for name, text in options.parameter}
    try:
        paths = run_reports(options.names, options.out, quick=options.quick, parameters=parameters)
    except PapermillExecutionError as error:
        raise ValueError(f"Cell {error.exec_count} failed: {error.ename}: {error.evalue}") from None
    print(*paths, sep="\n")


def _value(text: str) -> object:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text
