"""Weighted sums of trees: the form of every model that is linear in its parameters."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from workbench.arrays import Floats
from workbench.caching import remembering
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import ONE, Call, Node, Number
from workbench.model.kernels.program import Program
from workbench.model.simulation import evaluate

_KEPT_SAMPLES = 2**22


class Sums:
    """Builds sums on one problem. Children share most trees, so each is assembled only once."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.target = problem.records.measured[0, problem.scored]
        self.term = remembering(self._term, 4096)
        self.column = remembering(self._column, min(_KEPT_SAMPLES // problem.count, 4096))

    def _term(self, tree: Node) -> Program:
        return self.problem.assemble(weighted_terms([tree], [1.0]))

    def _column(self, tree: Node) -> Floats:
        return evaluate(self.term(tree), self.problem.cleaned)[self.problem.scored]

    def columns(self, trees: Sequence[Node]) -> Floats:
        """A column for each tree, on the scored rows, with past outputs as measured."""
        return np.array([self.column(tree) for tree in trees]).T

    def program(self, trees: Sequence[Node]) -> tuple[Program, list[int]]:
        """The program of the trees' sum, and the places of their weights in its values."""
        codes, values, *_ = zip(*map(self.term, trees), strict=True)
        places = [0, *accumulate(map(len, values[:-1]))]
        return self.term(trees[0]).with_trees(
            np.concatenate(codes), np.concatenate(values), len(trees)
        ), places


def weighted_terms(trees: Sequence[Node], weights: Sequence[float]) -> list[Node]:
    """The terms weight * tree, where the tree `ONE` stands for the constant term."""
    return [
        Number(weight) if tree == ONE else Call("mul", (Number(weight), tree))
        for tree, weight in zip(trees, weights, strict=True)
    ]


def pseudo_inverse_weights(columns: Floats, target: Floats) -> Floats:
    """Least squares by singular value decomposition; NaN if a column is not finite."""
    if not np.isfinite(columns).all():
        return np.full(columns.shape[1], np.nan)
    return np.asarray(np.linalg.lstsq(columns, target)[0], float)


def pseudo_inverse_flops(rows: int, count: int) -> float:
    """The operations that `pseudo_inverse_weights` takes for `count` columns."""
    return 6.0 * rows * count**2 + 20.0 * count**3 + 2.0 * rows * count
