from . import analysis, baselines, cases, export, methods, objectives, plots, residuals
from .data import Dataset
from .estimator import SymbolicRegressor
from .fitting.linear import linear_model
from .fitting.tuning import refit
from .loading import load
from .methods import METHODS, method
from .model import DivergenceError, Model
from .objectives import OBJECTIVES, Objective
from .population import Population
from .preferences import Goal, rank
from .reading import read_table
from .residuals import correlation_tests
from .search import Search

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
    "SymbolicRegressor",
    "analysis",
    "baselines",
    "cases",
    "correlation_tests",
    "export",
    "linear_model",
    "load",
    "method",
    "methods",
    "objectives",
    "plots",
    "rank",
    "read_table",
    "refit",
    "residuals",
]
