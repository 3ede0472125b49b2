from . import export
from .data import Dataset, DataWarning
from .data.reading import read_table
from .fitting.linear_models import linear_model
from .judging import analysis, plots, residuals
from .judging.analysis.refitting import refit
from .judging.residuals import correlation_tests
from .model.model import DivergenceError, Model
from .papers import baselines, cases
from .search import methods, objectives
from .search.loading import load
from .search.loop import Search
from .search.methods import METHODS, method
from .search.objectives import OBJECTIVES, Objective
from .search.population import Population
from .search.preferences import Goal, rank
from .search.regressor import SymbolicRegressor

__all__ = [
    "METHODS",
    "OBJECTIVES",
    "DataWarning",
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
