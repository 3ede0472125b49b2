"""One model on one problem: what objectives are measured from."""

import math

import numpy as np

from workbench.arrays import Flags, Floats
from workbench.caching import cached, per_owner
from workbench.fitting.problem import Problem
from workbench.judging.analysis.operating import operating_range
from workbench.judging.residuals.correlations import EXCESS_LAGS, Correlations, Correlator
from workbench.model import simulation
from workbench.model.expression.nodes import Node
from workbench.model.kernels.program import Program
from workbench.model.model import Model
from workbench.model.steady import SteadyStates
from workbench.model.step import Step


@per_owner
def _scored(problem: Problem) -> Flags:
    return simulation.scored(problem.records)


@per_owner
def _weights(problem: Problem) -> list[float]:
    """What each output's errors are multiplied by in a pool."""
    counts, parts = _scored(problem).sum(axis=1).tolist(), problem.parts
    return [
        math.sqrt(problem.count / (len(parts) * count) * parts[0].variance / part.variance)
        for count, part in zip(counts, parts, strict=True)
    ]


@per_owner
def _correlators(problem: Problem) -> list[Correlator]:
    data, lags = problem.data, EXCESS_LAGS * problem.data.dynamic
    sizes = np.nanmax(np.abs(problem.records.measured), axis=1).tolist()
    return [
        Correlator(data.aligned.inputs, data.bounds, scored, lags, size)
        for scored, size in zip(_scored(problem), sizes, strict=True)
    ]


@per_owner
def _operating_range(problem: Problem) -> Floats:
    return operating_range(problem.data.aligned)


class Trial:
    """Computes each thing that several objectives need only once, and only if one asks.

    `genes` are the trees that the model's method stores, where they differ from its terms.
    `program` and `free_run` may be given, by a method that has worked them out already.

    A run has the rows of the only output, or else is indexed [output, row]. Errors of several are
    pooled: each output counts alike, relative to its deviation, in the first one's unit. Where rows
    have weights, errors are scaled so that their mean square is the weighted one.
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
    def step(self) -> Step:
        """The model's lowered form."""
        return self.problem.step(self.model)

    @cached
    def free_run(self) -> Floats:
        """The simulated output on every row."""
        return _squeezed(simulation.estimated(self.program, self.problem.records))

    @cached
    def output_errors(self) -> list[Floats]:
        """For each output, measured minus simulated on its scored rows."""
        return self._left_by(self.free_run)

    @cached
    def errors(self) -> Floats:
        """Measured minus simulated output, on the scored rows only."""
        return self._pooled(self.output_errors)

    @cached
    def mean_square(self) -> float:
        """The mean square of `errors`; infinite if the free run is not finite throughout."""
        value = _mean_square(self.errors)
        return value if np.isfinite(value + self.free_run.sum()) else np.inf

    @cached
    def mean_absolute(self) -> float:
        """The mean size of the errors, likewise."""
        errors = self._pooled(self._left_by(self.free_run, 1.0))
        return float(np.abs(errors).mean()) if self.mean_square < np.inf else np.inf

    @cached
    def mean_squares(self) -> list[float]:
        """The same for each output, in its own unit. All are infinite if one is."""
        if len(self.output_errors) == 1 or self.mean_square == np.inf:
            return [self.mean_square] * len(self.output_errors)
        return [_mean_square(errors) for errors in self.output_errors]

    @cached
    def one_step(self) -> Floats:
        """The output on every row, as predicted from those measured before it."""
        return self._ahead(1)

    @cached
    def variance(self) -> float:
        """The mean square of the one-step errors."""
        return float(np.mean(self.errors_ahead(1) ** 2))

    @cached
    def output_correlations(self) -> list[Correlations]:
        """For each output, the Billings-Voon correlations of the free-run residuals."""
        return self._correlated(self.free_run)

    @property
    def correlations(self) -> Correlations:
        """Those of the first output."""
        return self.output_correlations[0]

    @cached
    def one_step_correlations(self) -> list[Correlations]:
        """For each output, the Billings-Voon correlations of the one-step residuals."""
        return self._correlated(self.one_step)

    @cached
    def steady_states(self) -> SteadyStates:
        """The model with its inputs held, at points that cover the data's operating range."""
        points, model = _operating_range(self.problem), self.model
        plant, inputs = self.program, len(self.problem.columns)
        if not model.is_plain:
            plant = self.problem.program(model.without_disturbances(keep_means=True))
        return SteadyStates.of(plant, points[:inputs], points[inputs:].T)

    def errors_ahead(self, horizon: int) -> Floats:
        """Measured minus predicted output `horizon` steps ahead, on the scored rows only."""
        return self._pooled(self._left_by(self.one_step if horizon == 1 else self._ahead(horizon)))

    def _left_by(self, run: Floats, power: float = 0.5) -> list[Floats]:
        """For each output, measured minus `run` on its scored rows, times any weight's `power`."""
        errors, weights = self.problem.records.measured - run, self.problem.data.aligned.weights
        errors = errors if weights is None else errors * weights**power
        return [each[scored] for each, scored in zip(errors, _scored(self.problem), strict=True)]

    def _ahead(self, horizon: int) -> Floats:
        if not self.model.dynamic:
            return self.free_run
        records = self.problem.records
        return _squeezed(simulation.steps_ahead(self.program, lambda: self.step, records, horizon))

    def _pooled(self, errors: list[Floats]) -> Floats:
        if len(errors) == 1:
            return errors[0]
        return np.concatenate([w * e for w, e in zip(_weights(self.problem), errors, strict=True)])

    def _correlated(self, run: Floats) -> list[Correlations]:
        pairs = zip(_correlators(self.problem), self.problem.records.measured - run, strict=True)
        return [correlator(residuals) for correlator, residuals in pairs]


def _squeezed(run: Floats) -> Floats:
    return run if len(run) > 1 else run[0]


def _mean_square(errors: Floats) -> float:
    return float(np.einsum("i,i", errors, errors)) / len(errors)
