"""`workbench export`: a model in another language."""

from argparse import Namespace

from workbench.cli.files import check_outputs, read_model, write_result


def run(options: Namespace) -> None:
    """Write the model's source text."""
    check_outputs([options.out], [options.model])
    write_result(read_model(options.model).export(options.to), options.out)
