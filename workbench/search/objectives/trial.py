"""One model on one problem: what objectives are measured from."""

from functools import partial

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached, per_owner
from workbench.fitting.problem import Problem
from workbench.judging.analysis.operating import operating_range
from workbench.judging.residuals.correlations import EXCESS_LAGS, Correlations, Correlator
from workbench.model import simulation
from workbench.model.expression.nodes import Node
from workbench.model.kernels.program import Program
from workbench.model.model import Model
from workbench.model.steady import SteadyStates


@per_owner
def _correlator(problem: Problem) -> Correlator:
    data = problem.data
    size = float(np.nanmax(np.abs(data.signals[-1])))
    return Correlator(
        data.signals[:-1], data.bounds, problem.scored, EXCESS_LAGS * data.dynamic, size
    )


@per_owner
def _operating_range(problem: Problem) -> Floats:
    return operating_range(problem.data.aligned)


class Trial:
    """Computes each thing that several objectives need only once, and only if one asks.

    `genes` are the trees that the model's method stores, where they differ from its terms.
    `program` and `free_run` may be given, by a method that has worked them out already.
    """

    def __init__(
        self,
        model: Model,
        problem: Problem,
        genes: tuple[Node, ...] = (),
        program: Program | None = None,
        free_run: Floats | None = None,
    ) -> None:
        self.model, self.problem, self.genes = model, problem, genes
        if program is not None:
            self.program = program
        if free_run is not None:
            self.free_run = free_run

    @cached
    def program(self) -> Program:
        """The model as the kernels take it, for the problem's records."""
        return self.problem.program(self.model)

    @cached
    def free_run(self) -> Floats:
        """The simulated output on every row."""
        values: Floats = simulation.estimated(self.program, self.problem.records)[0]
        return values

    @cached
    def errors(self) -> Floats:
        """Measured minus simulated output, on the scored rows only."""
        return self._scored(self.free_run)

    @cached
    def mean_square(self) -> float:
        """The mean square of `errors`; infinite if the free run is not finite throughout."""
        value = float(np.einsum("i,i", self.errors, self.errors)) / len(self.errors)
        return value if np.isfinite(value + self.free_run.sum()) else np.inf

    @cached
    def one_step(self) -> Floats:
        """The output on every row, as predicted from those measured before it."""
        return self._ahead(1)

    @cached
    def variance(self) -> float:
        """The mean square of the one-step errors."""
        return float(np.mean(self._scored(self.one_step) ** 2))

    @cached
    def correlations(self) -> Correlations:
        """The Billings-Voon correlations of the free-run residuals."""
        return _correlator(self.problem)(self.problem.records.measured[0] - self.free_run)

    @cached
    def one_step_correlations(self) -> Correlations:
        """The Billings-Voon correlations of the one-step residuals."""
        return _correlator(self.problem)(self.problem.records.measured[0] - self.one_step)

    @cached
    def steady_states(self) -> SteadyStates:
        """The model with its inputs held, at points that cover the data's operating range."""
        points, model = _operating_range(self.problem), self.model
        plant = self.program
        if not model.is_plain:
            plant = self.problem.program(model.without_disturbances(keep_means=True))
        return SteadyStates.of(plant, points[:-1], points[-1:].T)

    def errors_ahead(self, horizon: int) -> Floats:
        """Measured minus predicted output `horizon` steps ahead, on the scored rows only."""
        return self._scored(self.one_step if horizon == 1 else self._ahead(horizon))

    def _ahead(self, horizon: int) -> Floats:
        if not self.model.dynamic:
            return self.free_run
        problem = self.problem
        step = partial(problem.step, self.model)
        values: Floats = simulation.steps_ahead(self.program, step, problem.records, horizon)[0]
        return values

    def _scored(self, values: Floats) -> Floats:
        errors: Floats = (self.problem.records.measured[0] - values)[self.problem.scored]
        return errors
