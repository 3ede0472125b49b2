"""The tables of a finished study, and the statistics of Hinchliffe 2001, section 3.4.1."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data.columns import listed
from workbench.model.model import Model
from workbench.papers.cases import Case
from workbench.papers.studies.scoring import Split


class Shift(NamedTuple):
    """Kolmogorov-Smirnov p-values: that one sample is `lower`, `higher`, or `different`."""

    lower: float
    higher: float
    different: float


def shift(first: Floats, second: Floats) -> Shift:
    """The one- and two-sided tests of `first` against `second`."""
    from scipy.stats import ks_2samp

    with warnings.catch_warnings():
        # SciPy's exact method gives up where p rounds to 1, and says so.
        warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
        return Shift(  # the lower sample has the greater distribution function
            float(ks_2samp(first, second, alternative="greater").pvalue),
            float(ks_2samp(first, second, alternative="less").pvalue),
            float(ks_2samp(first, second).pvalue),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Tidy tables, whose rows all start with `case`, `method` and `seed`.

    `train`, `validation` and `test` are free-run RMS errors after a warm-up of `max_lag`, as
    shares of the training output's range. `seconds` is CPU time.

    Attributes:
        table: A row for each run: its model's errors, scores and equation, and its effort.
        progress: A row for each generation or epoch: the effort so far, and the errors of the
            model with the lowest training + validation error so far.
        fronts: A row for each preferable model at the end of each run.
        populations: The scores of each member of each final population.
    """

    case: Case | Split
    max_lag: int
    table: pd.DataFrame
    progress: pd.DataFrame
    fronts: pd.DataFrame
    populations: pd.DataFrame

    @property
    def methods(self) -> list[str]:
        """The names of the contenders."""
        return list(self.table["method"].unique())

    def only(self, *methods: str) -> Self:
        """The study of these methods alone."""
        if unknown := [name for name in methods if name not in self.methods]:
            raise ValueError(f"This study has no {unknown[0]!r}, only {listed(self.methods)}.")
        tables = {name: each for name, each in vars(self).items() if isinstance(each, pd.DataFrame)}
        kept = {name: each[each["method"].isin(methods)] for name, each in tables.items()}
        return replace(self, **kept)  # type: ignore[arg-type]

    def values(self, method: str, column: str = "validation") -> Floats:
        """One column of `table`, for the runs of one method."""
        if column not in self.table:
            raise ValueError(f"There is no column {column!r}, only {listed(self.table.columns)}.")
        return self.only(method).table[column].to_numpy(float)

    def summary(self, column: str = "validation") -> pd.DataFrame:
        """For each method, the lowest, median, mean and highest value over its runs."""
        values = {method: self.values(method, column) for method in self.methods}
        rows = [(len(v), v.min(), np.median(v), v.mean(), v.max()) for v in values.values()]
        names = pd.Index(list(values), name="method")
        return pd.DataFrame(rows, names, ["runs", "min", "median", "mean", "max"])

    def ks(self, first: str, second: str, column: str = "validation") -> Shift:
        """The Kolmogorov-Smirnov tests of one method's runs against another's."""
        return shift(self.values(first, column), self.values(second, column))

    def best(self, method: str) -> Model:
        """Of a method's runs, the model with the lowest validation error."""
        run = self.only(method).table.iloc[int(self.values(method).argmin())]
        if not isinstance(equation := run.get("equation"), str):
            raise ValueError(f"{method!r} gives no equation.")
        return Model.parse(equation, period=self.case.train.period)

    def effort(self, method: str, against: str = "flops", points: int = 100) -> pd.DataFrame:
        """The `mean` and `sd` over the runs of the validation error, by "flops" or "seconds".

        The curve starts once three runs in four have a model. One that has ended keeps its last.
        """
        if against not in ("flops", "seconds"):
            raise ValueError(f"against is 'flops' or 'seconds', not {against!r}.")
        runs = [run for _, run in self.only(method).progress.groupby("seed")]
        if not runs:
            raise ValueError(f"{method!r} is fitted in one step, so it has no curve.")
        start = np.quantile([run[against].iloc[0] for run in runs], 0.75, method="higher")
        end = max(run[against].iloc[-1] for run in runs)
        grid = np.geomspace(start, end, points).clip(start, end)
        errors = pd.DataFrame(
            np.append(np.nan, run["validation"])[run[against].searchsorted(grid, "right")]
            for run in runs
        )
        with np.errstate(invalid="ignore"):
            curve = pd.DataFrame({"mean": errors.mean(), "sd": errors.std()})
        return curve.set_axis(pd.Index(grid, name=against))

    def __repr__(self) -> str:
        return f"Validation RMS on {self.case.name}:\n{self.summary().to_string()}"
