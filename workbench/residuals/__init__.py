"""Correlation tests of a model's residuals: objectives for a search, verdicts for its user."""

from workbench.residuals.correlations import BILLINGS_VOON, Clue, Correlations, Correlator

__all__ = ["BILLINGS_VOON", "Clue", "Correlations", "Correlator"]
