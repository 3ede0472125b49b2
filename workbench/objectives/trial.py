"""One model on one problem: what objectives are measured from."""

import numpy as np

from workbench import simulation
from workbench.arrays import Floats
from workbench.caching import cached
from workbench.expression.nodes import Node
from workbench.fitting.problem import Problem
from workbench.kernels.interpreter import run
from workbench.kernels.program import Program
from workbench.model import Model


class Trial:
    """Computes each thing that several objectives need only once, and only if one asks.

    `genes` are the trees that the model's method stores, where they differ from its terms.
    """

    def __init__(self, model: Model, problem: Problem, genes: tuple[Node, ...] = ()) -> None:
        self.model, self.problem, self.genes = model, problem, genes

    @cached
    def program(self) -> Program:
        """The model as the kernels take it, for the problem's records."""
        return self.problem.assemble(self.model.terms)

    @cached
    def free_run(self) -> Floats:
        """The simulated output on every row."""
        return run(self.program, self.problem.records)

    @cached
    def errors(self) -> Floats:
        """Measured minus simulated output, on the scored rows only."""
        return self._scored(self.free_run)

    @cached
    def mean_square(self) -> float:
        """The mean square of `errors`; infinite if the free run is not finite throughout."""
        value = float(np.einsum("i,i", self.errors, self.errors)) / len(self.errors)
        return value if np.isfinite(value + self.free_run.sum()) else np.inf

    def errors_ahead(self, horizon: int) -> Floats:
        """Measured minus predicted output `horizon` steps ahead, on the scored rows only."""
        problem = self.problem
        if not self.model.dynamic:
            return self.errors
        return self._scored(
            simulation.steps_ahead(self.model, problem.columns, problem.records, horizon)
        )

    def _scored(self, values: Floats) -> Floats:
        errors: Floats = (self.problem.records.measured - values)[self.problem.scored]
        return errors
