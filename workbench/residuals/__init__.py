"""Correlation tests of a model's residuals: objectives for a search, verdicts for its user."""

from workbench.residuals.correlations import BILLINGS_VOON, Clue, Correlations, Correlator
from workbench.residuals.testing import correlation_tests
from workbench.residuals.verdicts import CorrelationTests

__all__ = [
    "BILLINGS_VOON",
    "Clue",
    "CorrelationTests",
    "Correlations",
    "Correlator",
    "correlation_tests",
]
