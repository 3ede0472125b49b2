"""How much a better fit says about new data, given what it cost in complexity."""

import math

from workbench.equation import Equation


def complexity(equation: Equation) -> float:
    """The parameters, plus a share of the nodes: choosing a structure also fits the data."""
    return equation.parameters + equation.size / 8


def effective_count(count: int, correlation: float) -> float:
    """How many independent errors `count` errors with this lag-one correlation are worth."""
    correlation = max(correlation, 0.0)
    return max(count * (1 - correlation) / (1 + correlation), min(count, 6 * math.sqrt(count)))


def criterion(variance: float, equation: Equation, count: float) -> float:
    """The Bayesian information criterion of `count` independent errors, for each of them."""
    return math.log(variance) + complexity(equation) * math.log(count) / count
