"""`workbench lab`: JupyterLab on a start notebook."""

from argparse import Namespace

from workbench.cli.launching import launch


def run(options: Namespace) -> None:
    """Launch JupyterLab with the options that are not ours."""
    launch(options.folder, options.rest)
