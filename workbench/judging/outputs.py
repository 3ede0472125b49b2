"""Which of a model's outputs a table, a test or a plot is about."""

from workbench.data import Dataset
from workbench.data.columns import listed
from workbench.model.model import Model


def chosen_outputs(source: Model | Dataset, output: str | None) -> dict[str, int]:
    """The place of `output` among the outputs, or of each of them, by name."""
    if output is not None and not (isinstance(output, str) and output in source.outputs):
        raise ValueError(f"output= must name one of the outputs: {listed(source.outputs)}.")
    return {name: place for place, name in enumerate(source.outputs) if output in (None, name)}
