"""How far each of several good models departs from the rest, on inputs that none has seen.

The data cannot show which of two close fits will hold on new inputs. But each errs there in its
own way, so one that stays near the others is the safer.
"""

import numpy as np

from workbench.arrays import Floats
from workbench.fitting.constants import TUNING
from workbench.fitting.problem import Problem
from workbench.fitting.stress import shuffled_records
from workbench.model import simulation
from workbench.model.kernels.program import Program


def trial_run(problem: Problem, program: Program) -> Floats:
    """A plant's outputs on shuffled and amplified inputs, once its start has faded."""
    records = shuffled_records(problem)
    return np.nan_to_num(simulation.estimated(program, records)[:, records.segments[0, 1] :: 2])


def dissent(runs: Floats, risks: Floats, variances: Floats) -> Floats:
    """ln(1 + d/D) for each of some `runs`, [model, output, row], as a mean over the outputs.

    d is its mean square distance from the median run, and D the median of d plus the `variances`
    that no model explains. Both medians give more weight to the models of lower risk.
    """
    weights = np.exp((risks.min() - risks) / TUNING.agreement)

    def median(values: Floats) -> Floats:
        return np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")

    distances = np.mean((runs - median(runs)).clip(-1e100, 1e100) ** 2, axis=2)
    return np.asarray(np.log1p(distances / (median(distances) + variances)).mean(axis=1))
