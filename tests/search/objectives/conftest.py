import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.fitting.problem import Problem
from workbench.search.objectives import Trial, resolve


@pytest.fixture(scope="session")
def plant():
    """A noisy plant of two inputs, each between 0 and 2, sampled every 10 s."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, 2, (300, 2)), columns=["u", "v"])
    truth = wb.Model.parse("y[k] = 0.6*y[k-1] + 0.8*u[k-2] - 0.3*v[k-1]**2")
    table["y"] = truth.simulate(table) + rng.normal(0, 0.05, len(table))
    return wb.Dataset(table.assign(t=10.0 * np.arange(len(table))), ["u", "v"], "y", time="t")


@pytest.fixture(scope="session")
def score(plant):
    """An equation's score on the plant, after a warm-up of 5 rows."""
    problem = Problem(plant, 5)

    def scored(objective, equation, genes=()):
        (objective,) = resolve(objective)
        objective.check(problem)
        with np.errstate(all="ignore"):
            return objective.score(Trial(problem.adopt(equation), problem, genes))

    return scored
