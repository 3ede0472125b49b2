"""A scikit-learn regressor that evolves a steady-state equation."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from workbench.arrays import Floats
from workbench.checks import whole_number
from workbench.data.dataset import FEWEST_STEADY, Dataset
from workbench.model.expression.nodes import Number
from workbench.model.model import Model
from workbench.search.loop import Search
from workbench.search.methods import Method
from workbench.search.objectives import Objective
from workbench.search.preferences import Goal

GENERATIONS = 20


class SymbolicRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a short equation to rows that are independent of each other.

    Args:
        generations: How many to run. By default 20, unless `seconds` is given.
        seconds: A deadline for the search, with which the result depends on the machine's speed.
        max_size: The most nodes that the equation may have. It overrules any other goal.
        objectives: Those to rank, as for `Search`.
        goals: Goals on the objectives.
        method: A name, or `workbench.method(name, ...)`.
        n_jobs: Threads: one by default, and -1 for one on each core. The result is the same.
        random_state: A seed, or a `numpy.random.RandomState` to draw one from.

    Attributes:
        model_: The recommended `Model`, in the names of the DataFrame's columns or else x0, x1, ...
        equation_: Its equation at full precision.
        front_: The models to which none was preferable.
    """

    def __init__(
        self,
        generations: int | None = None,
        *,
        seconds: float | None = None,
        max_size: int | None = None,
        objectives: Sequence[str | Objective] = ("rmse", "size"),
        goals: Sequence[Goal] = (),
        method: str | Method = "default",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.generations = generations
        self.seconds = seconds
        self.max_size = max_size
        self.objectives = objectives
        self.goals = goals
        self.method = method
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for an equation. Constant data, or under six rows, gives the mean."""
        name = getattr(y, "name", None)
        rows, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        table, target = self._table(rows), target.astype(np.float64)
        output = name if isinstance(name, str) and name.strip() else "y"
        while output in table:
            output += "_"

        varies = np.ptp(target) and np.ptp(rows, axis=0).any()
        if varies and len(table) >= FEWEST_STEADY:
            inputs, table[output] = table.columns.tolist(), target
            table.attrs["units"] = getattr(X, "attrs", {}).get("units", {})
            search = self._searched(Dataset(table, inputs, output, dynamic=False))
            self.model_, self.front_ = search.best(), list(search.front)
        else:
            if varies:
                problem = f"{len(table)} rows are too few to search on, so the model is the mean."
                warnings.warn(problem, stacklevel=2)
            self.model_ = Model.of(output, (Number(float(target.mean())),), dynamic=False)
            self.front_ = [self.model_]
        self.equation_ = self.model_.equation()
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The equation's value on each row. One where it is undefined raises a ValueError."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return np.array(self.model_.predict(self._table(rows)), np.float64)

    def _table(self, rows: Floats) -> pd.DataFrame:
        numbered = [f"x{place}" for place in range(rows.shape[1])]
        return pd.DataFrame(rows, columns=list(getattr(self, "feature_names_in_", numbered)))

    def _searched(self, data: Dataset) -> Search:
        seed: Any = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        workers = effective_n_jobs(self.n_jobs)
        search = Search(
            data,
            self.objectives,
            goals=self.goals,
            method=self.method,
            seed=int(seed),
            workers=workers,
            checkpoint=False,
        )
        if self.max_size is not None:
            above = 1 + max((goal.priority for goal in search.goals), default=1)
            size = Goal("size", whole_number("max_size", self.max_size, 1), above)
            search.prefer([*search.goals, size])
        generations = self.generations
        if generations is not None:
            generations = whole_number("generations", generations, 1)
        elif self.seconds is None:
            generations = GENERATIONS
        search.run(generations, seconds=self.seconds, show_progress=False)
        if search.interrupted:  # or else a grid search would carry on, with a half-fitted model
            raise KeyboardInterrupt
        return search
