"""Writes the sample files of the present format version, from a simulated plant."""

import json
from pathlib import Path

import pandas as pd

import workbench as wb
from tests.search.plant import plant_table, small_search
from workbench.storage import VERSION

table = plant_table(60).assign(time=pd.date_range("2024-01-01", periods=60, freq="10s"))
search = small_search(table, method=wb.method(population=8)).run(2)
search.prefer([wb.Goal("size", 20, priority=2)])
search.add("y[k] = 0.1*y[k-1] + 1*lowpass(u[k-1], 2) + 0.3*u[k-2]**2").run(1)
recorded = {
    "simulated": search.front[0].simulate(table, warmup=3).tolist(),
    "front": search.front.scores.tolist(),
}

folder = Path(__file__).parent
search.save(folder / f"search-v{VERSION}.json")
search.front[0].save(folder / f"model-v{VERSION}.json")
(folder / f"recorded-v{VERSION}.json").write_text(json.dumps(recorded) + "\n")
