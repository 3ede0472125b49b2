"""`workbench refit`: the numbers of a written or saved model, fitted to files."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

from workbench import Model, analysis, refit
from workbench.cli.files import check_outputs, read_model
from workbench.cli.scoring import Parts, datasets, describe, errors, measured, show, with_units


def run(options: Namespace) -> None:
    """Fit, print the results, and save."""
    check_outputs([options.save], [options.model, *options.files, *(options.test or ())])
    written = read_model(options.model)
    parts = datasets(options, written.inputs, partial(measured, written.outputs), written.dynamic)
    kinds = {"disturbance": options.disturbance, "loss": options.loss}
    model = refit(written, parts["training"], options.warmup, **kinds)
    try:  # the model is shown though the disk fails, and saved though its reader has left
        describe(parts, model, options)
        _conclude(model, parts)
    finally:
        if options.save:
            model.save(options.save)
            print(f"Saved the model to {options.save}")


def _conclude(model: Model, parts: Parts) -> None:
    show("Fitted", repr(replace(model, origin=model.origin and replace(model.origin, numbers=()))))
    if model.parameters:
        numbers = analysis.parameters(model, parts["training"]).rename_axis(None)
        formats = {"value": "{:.6g}".format, "relative error": "{:.1%}".format}
        show("Numbers", numbers.to_string(formatters=formats, float_format="{:.2g}".format))
    names, after = (
        with_units(parts["training"], model.outputs),
        f", after a warm-up of {model.warmup}",
    )
    kinds = (
        {f"Free-run RMSE{after}": None, "1-step-ahead RMSE": 1} if model.dynamic else {"RMSE": None}
    )
    for heading, horizon in kinds.items():
        show(heading, errors(model, parts, None, horizon).set_axis(names).to_string())
