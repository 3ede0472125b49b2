"""Models from other methods, to compare evolved equations with."""

from workbench.papers.baselines.networks import Network, fit_network
from workbench.papers.baselines.regression import linear, orthogonal, stepwise

__all__ = ["Network", "fit_network", "linear", "orthogonal", "stepwise"]
