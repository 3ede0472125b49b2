import numpy as np
import pandas as pd
import pytest
from ipywidgets import Widget

import workbench as wb


@pytest.fixture(scope="session")
def table():
    """A first-order plant with a curved gain. Its columns have names that look like markup."""
    rng = np.random.default_rng(0)
    u, y = np.repeat(rng.uniform(0, 2, 50), 6), np.zeros(300)
    for k in range(1, 300):
        y[k] = 0.7 * y[k - 1] + 0.3 * u[k - 1] ** 2
    return pd.DataFrame({"<b>x</b>": u, "$y_1$": y + 0.02 * rng.normal(size=300)})


@pytest.fixture(scope="session")
def data(table):
    return wb.Dataset(table, ["<b>x</b>"], "$y_1$", units={"$y_1$": "m"})


@pytest.fixture
def fresh(data):
    return wb.Search(data, method=wb.method(population=24), max_lag=3, seed=0, workers=1)


@pytest.fixture
def search(fresh):
    return fresh.run(3)


@pytest.fixture(autouse=True)
def _own_folder_and_no_panel_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    Widget.close_all()
