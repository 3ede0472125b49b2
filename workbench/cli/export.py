"""`workbench export`: a model in another language."""

import io
import sys
from argparse import Namespace

from workbench.cli.files import check_outputs, read_model, write_result


def run(options: Namespace) -> None:
    """Write the model's source text, in UTF-8 whatever the code page."""
    check_outputs([options.out], [options.model])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    write_result(read_model(options.model).export(options.to), options.out)
