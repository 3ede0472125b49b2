"""`refit`, and what there is to say of the numbers that it fits and of those that it leaves."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workbench.data import Dataset
from workbench.fitting.refitting import fitted
from workbench.judging.analysis.phrases import series, short_series
from workbench.judging.analysis.uncertainty import Certainty
from workbench.model.checking import Flaw
from workbench.model.dimensions import check_units
from workbench.model.expression import printing
from workbench.model.expression.nodes import ONE, Call, Number, leaves, postfix, signals
from workbench.model.functions import expanded
from workbench.model.model import Model
from workbench.model.system import Kind


def refit(
    equation: Model | str,
    data: Dataset,
    warmup: int | None = None,
    *,
    disturbance: str = "auto",
    loss: str = "squared",
) -> Model:
    """The same system with its numbers fitted to `data`, from those that it holds and from others.

    Each segment's initial state is fitted with them. `warmup` rows of each segment are not scored:
    by default as many as in the model's search, or else only those that its inputs' lags need.

    `disturbance` is "auto" to choose one for each output, "none" to fit the free-run error as it
    is, "drift" for one with a random walk, or "equations" for noise in the equations, which suits
    an unstable plant. With `loss="absolute"`, the free run's absolute errors are minimised.

    The model prints with its numbers' standard errors, and with its `notes`.
    """
    written = equation if isinstance(equation, Model) else Model.parse(equation)
    if written.units and isinstance(data, Dataset):
        try:
            check_units(replace(written, period=data.period or written.period), data.units)
        except Flaw as flaw:
            raise ValueError(str(flaw)) from None
    model = fitted(written, data, warmup, disturbance, loss)
    numbers, doubts = numbers_in_words(model, data)
    assert model.origin
    origin = replace(model.origin, numbers=numbers, notes=(*_left_alone(model), *doubts))
    return replace(model, origin=origin)


def numbers_in_words(model: Model, data: Dataset) -> tuple[tuple[str, ...], list[str]]:
    """Each fitted number with its standard error and unit, and sentences on those in doubt."""
    if not model.parameters:
        return (), []
    try:
        with np.errstate(all="ignore"):
            certainty = Certainty(model, data)
            table, groups = certainty.table, certainty.confounded()
    except ValueError as error:
        return (), [f"The numbers have no standard errors. {error}"]
    numbered, numbers, called = model.numbered(), [], dict[str, str]()
    trees = {e.name: e.trees for e in numbered.equations}
    trees |= {f.name: (f.body,) for f in numbered.functions}
    owners = {leaf.name: owner for owner, each in trees.items() for leaf in leaves(*each)}
    table = table.loc[
        [*dict.fromkeys([*(n for n in model.values if n in table.index), *table.index])]
    ]
    for name, row in zip(table.index, table.to_dict("records"), strict=True):
        unit = f" {row['unit']}" if row.get("unit", "") not in ("", "1") else ""
        if name in model.values:
            called[name] = name
            numbers.append(f"{name} = {_with_error(row['value'], row['standard error'])}{unit}")
        else:  # a sign is printed with the term
            size = abs(row["value"])
            called[name] = f"the {size:.4g} in {owners[name]}"
            numbers.append(f"{_with_error(size, row['standard error'])}{unit} in {owners[name]}")
    doubts = [
        f"The data cannot tell {short_series([called[n] for n in group])} apart: "
        "they make up for each other."
        for group in groups
        if group[1:]
    ]
    idle = [group[0] for group in groups if not group[1:]]
    idle += [name for name in table.index if math.isnan(table["standard error"][name])]
    idle += [n for n, _ in _free(model) if n not in table.index]
    if idle:
        names = series([called.get(name, name) for name in idle])
        doubts.append(f"Not fitted, for want of any effect on this data: {names}.")
    if bounded := [name for name, ends in _free(model) if model.values[name] in ends]:
        doubts.append(f"At a bound, which the fit would pass: {series(bounded)}.")
    return tuple(numbers), doubts


def _free(model: Model) -> list[tuple[str, tuple[float, float]]]:
    return [(number.name, (low, high)) for number, low, high in model.named if not number.fixed]


def _with_error(value: float, error: float) -> str:
    """A value to the second digit of its error."""
    if not 0 < error < math.inf:
        return f"{value:.4g}" + " ± ∞" * (error == math.inf)
    digits = math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error)) + 2
    return f"{_to(value, min(max(digits, 2), 10))} ± {_to(error, 2)}"


def _to(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"


def _left_alone(model: Model) -> Iterator[str]:
    """Sentences on weights that nobody wrote, and on plain numbers beside a `param` line."""
    bare, plain = [], list[str]()
    for each in model.equations:
        write = printing.plain(each.kind == Kind.DIFFERENCE, 6).write
        for term in each.terms:
            opened = expanded(term, model.functions)
            numbers = [leaf for leaf in leaves(opened) if isinstance(leaf, Number)]
            if signals(term) and not numbers:
                bare.append(write(term).removeprefix("-"))
            powers = [n.args[1] for n in postfix([opened]) if type(n) is Call and n.name == "pow"]
            kept = (n for n in numbers if n.fixed and not n.name and n not in (ONE, *powers))
            plain += [f"{abs(number.value):g}" for number in kept if number.value]
    if bare := [*dict.fromkeys(bare)]:
        yield (
            f"Not fitted: the weight of {short_series(bare)} stays at 1. "
            f"To fit a weight, write it, as in {'param(1)' if _free(model) else '1'}*{bare[0]}."
        )
    if plain and _free(model):
        yield f"Not fitted, as no `param` line names them: {short_series([*dict.fromkeys(plain)])}."
