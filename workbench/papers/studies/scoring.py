"""Scores models of any method on the same rows."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data import Dataset
from workbench.fitting.problem import Problem
from workbench.model.expression import printing
from workbench.model.expression.simplifying import split_weight
from workbench.model.kernels.program import Program
from workbench.model.model import DivergenceError, Model
from workbench.papers.baselines import Network, fit_network, orthogonal, stepwise
from workbench.papers.cases import Case
from workbench.papers.cases.catalogue import PARTS
from workbench.search.loop import Search
from workbench.search.objectives import Objective, Trial, resolve


@dataclass(frozen=True)
class Split:
    """Your own data for a study: `train` fits models, `validation` picks one, `test` judges it."""

    name: str
    train: Dataset
    validation: Dataset
    test: Dataset


class Judge:
    """Free-run RMS errors after one warm-up, as shares of the training output's range."""

    def __init__(self, case: Case | Split, max_lag: int | None) -> None:
        train = Problem(case.train, max_lag)
        if case.train.outputs[1:]:
            raise ValueError(
                f"A study is of one output. Take each alone, as data.only({case.train.output!r})."
            )
        self.max_lag, self.problems = train.max_lag, {"train": train}
        for part in PARTS[1:]:
            self.problems[part] = Problem(data := getattr(case, part), train.max_lag)
            if _layout(data) != _layout(case.train):
                raise ValueError(
                    f"The {part} data must have the inputs, output, dynamics and sample period of "
                    f"the training data: {_layout(case.train)}, not {_layout(data)}."
                )
        self._span = float(np.ptp(train.origin.ranges[case.train.output]))

    def error(self, model: Model | Network, part: str, program: Program | None = None) -> float:
        """The error on one of the three parts; infinite if the free run is not finite.

        The model's `program` for the training data, where it is at hand, serves every part.
        """
        problem = self.problems[part]
        if isinstance(model, Model):
            trial = Trial(model, problem, program=program)
            with np.errstate(all="ignore"):
                return math.sqrt(trial.mean_square) / self._span
        residuals = _residuals(model, problem.data)[problem.scored]
        return math.sqrt(np.mean(residuals**2)) / self._span

    def errors(self, model: Model | Network) -> dict[str, float]:
        """The error on each part."""
        return {part: self.error(model, part) for part in PARTS}


def _layout(data: Dataset) -> tuple[object, ...]:
    return data.inputs, *data.outputs, data.dynamic, data.period and f"{data.period:.2g} s"


def _residuals(network: Network, data: Dataset) -> Floats:
    simulated, rows = network.simulate(data).to_numpy(), data.aligned.rows
    return np.asarray(data.signals[-1] - (simulated if rows is None else simulated[rows]))


def baselines_for(search: Search) -> tuple[dict[str, Model | Network], list[str]]:
    """Other methods' models of a search's data, and the reason for each one that is left out."""
    data, lags = search.data, max(search.linear.max_lag, 1)
    fits: dict[str, Callable[[], Model | Network]] = {
        "linear": lambda: search.linear,
        "stepwise regression": lambda: stepwise(data, max_lag=lags),
        "orthogonal regression": lambda: orthogonal(data, max_lag=lags),
        "network": lambda: fit_network(*data.split(0.75), seed=search.seed),
    }
    models, refusals = {}, []
    for name, fit in fits.items():
        try:
            models[name] = fit()
        except ValueError as error:
            refusals.append(f"No {name}: {error}")
    return models, refusals


def errors(
    models: Mapping[str, Model | Network], parts: Mapping[str, Dataset], warmup: int
) -> pd.DataFrame:
    """Free-run RMSE in the output's unit: a row for each model, and a column for each part.

    With several outputs, the rows are by model and output.
    """

    def error(model: Model | Network, data: Dataset) -> Any:
        if isinstance(model, Network):
            return math.sqrt(np.mean(_residuals(model, data)[Problem(data, warmup).scored] ** 2))
        try:
            return model.rmse(data, warmup)
        except DivergenceError:
            return math.inf

    def column(data: Dataset) -> Any:
        found = {name: error(model, data) for name, model in models.items()}
        if not data.outputs[1:]:
            return found
        return pd.concat({name: pd.Series(each, data.outputs) for name, each in found.items()})

    return pd.DataFrame({part: column(data) for part, data in parts.items()})


def scores(
    models: Mapping[str, Model],
    data: Dataset,
    objectives: Iterable[str | Objective],
    max_lag: int | None = None,
) -> pd.DataFrame:
    """A row of `objectives` for each model, as a search with this `max_lag` would score it."""
    problem, wanted = Problem(data, max_lag), resolve(objectives)
    trials = (Trial(problem.adopt(model), problem) for model in models.values())
    rows = [[objective.score(trial) for objective in wanted] for trial in trials]
    return pd.DataFrame(rows, list(models), [objective.name for objective in wanted])


def genes(model: Model) -> pd.DataFrame:
    """A row for each term of `model`: its weight, and the gene that the weight multiplies.

    The rows of a system are indexed by the signal whose equation they are of.
    """
    dialect, owners, rows = printing.plain(model.sampled, digits=4), [], []
    for each in model.equations:
        owners += [each.name] * len(each.terms)
        rows += [(w.value, dialect.write(gene)) for w, gene in map(split_weight, each.terms)]
    return pd.DataFrame(rows, owners if model.equations[1:] else None, ["weight", "gene"])
