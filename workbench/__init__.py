"""Evolve short equations that simulate a plant."""

import importlib
from typing import Any

from workbench import analysis, baselines, objectives
from workbench.data import Dataset
from workbench.fitting.linear import linear_model
from workbench.fitting.tuning import refit
from workbench.loading import load
from workbench.methods import METHODS, method
from workbench.model import DivergenceError, Model
from workbench.objectives import OBJECTIVES, Objective
from workbench.population import Population
from workbench.preferences import Goal, rank
from workbench.reading import read_table
from workbench.residuals import correlation_tests
from workbench.search import Search

__all__ = [
    "METHODS",
    "OBJECTIVES",
    "Dataset",
    "DivergenceError",
    "Goal",
    "Model",
    "Objective",
    "Population",
    "Search",
    "analysis",
    "baselines",
    "correlation_tests",
    "linear_model",
    "load",
    "method",
    "objectives",
    "rank",
    "read_table",
    "refit",
]


def __getattr__(name: str) -> Any:
    """`plots` loads matplotlib and `SymbolicRegressor` scikit-learn, so both wait to be used."""
    if name == "SymbolicRegressor":
        return importlib.import_module("workbench.estimator").SymbolicRegressor
    if name != "plots":
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return importlib.import_module("workbench.plots")
