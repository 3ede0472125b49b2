import numpy as np
import pandas as pd
from scipy.signal import lfilter

import workbench as wb
from workbench.search.choice import Chooser
from workbench.search.population import Candidate, Traits

U = np.repeat([0.0, 1.0, 0.2, 0.8], 100)
TABLE = pd.DataFrame({"u": U, "y": lfilter([0, 0.05], [1, -0.95], U)})
SEARCH = wb.Search(wb.Dataset(TABLE, output="y"), seed=0)


def chosen(risks):
    """The choice among equations that claim these risks."""
    models = [SEARCH.problem.adopt(text) for text in risks]
    scored = [
        (Candidate(model, traits=Traits(risk=risk)), [model.rmse(TABLE), model.size])
        for model, risk in zip(models, risks.values(), strict=True)
    ]
    archive = wb.Population.of(scored, SEARCH.state.aims)
    return models.index(Chooser(SEARCH.problem, SEARCH.linear).choose(archive).model)


def test_the_lowest_risk_wins_over_a_somewhat_closer_fit():
    assert (
        chosen({"y[k] = 0.95*y[k-1] + 0.048*u[k-1]": 0, "y[k] = 0.95*y[k-1] + 0.049*u[k-1]": 1})
        == 0
    )


def test_a_gross_misfit_loses_to_a_close_fit_of_like_size():
    assert (
        chosen({"y[k] = 0.95*y[k-1] + 0.02*u[k-1]": 0, "y[k] = 0.95*y[k-1] + 0.049*u[k-1]": 1}) == 1
    )


def test_a_model_that_blows_up_only_on_a_long_run_is_passed_over():
    assert chosen({"y[k] = 1.002*y[k-1] + 0.0005*u[k-1]": 0, "y[k] = 0.5": 1}) == 1
