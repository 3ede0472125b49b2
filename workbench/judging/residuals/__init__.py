"""Correlation tests of a model's residuals: objectives for a search, verdicts for its user."""

from workbench.judging.residuals.correlations import BILLINGS_VOON, Clue, Correlations, Correlator
from workbench.judging.residuals.testing import correlation_tests
from workbench.judging.residuals.verdicts import CorrelationTests

__all__ = [
    "BILLINGS_VOON",
    "Clue",
    "CorrelationTests",
    "Correlations",
    "Correlator",
    "correlation_tests",
]
