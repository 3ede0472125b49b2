"""A small simulated plant, and quick searches on it."""

import numpy as np
import pandas as pd

import workbench as wb
from tests import oracle

PLANT = wb.Model.parse("y[k] = 0.6*y[k-1] + 0.5*u[k-1] + 0.3*u[k-2]**2")


def plant_table(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"u": np.repeat(rng.uniform(-1, 1, rows), 3)[:rows], "y": 0.0})
    return table.assign(y=oracle.simulate(PLANT, table, 1) + rng.normal(0, 0.01, rows))


def small_search(table=None, **options):
    data = wb.Dataset(plant_table() if table is None else table, output="y")
    method = wb.method(population=16)
    return wb.Search(data, **{"seed": 1, "workers": 1, "max_lag": 3, "method": method} | options)


def outcome(search):
    """All that two runs must share to count as the same."""
    sets = (search.front, search.archive, search.population)
    return (
        [(list(models), models.scores.tolist()) for models in sets],
        [each.scores.tolist() for each in search.timeline],
        (search.generation, search.state.evaluations, search.log),
    )
