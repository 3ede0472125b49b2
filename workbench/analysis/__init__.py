"""Numbers about one model: its gains and poles, its errors, and what each of its parts does."""

from workbench.analysis.linear import Linearisation, linearise

__all__ = ["Linearisation", "linearise"]
