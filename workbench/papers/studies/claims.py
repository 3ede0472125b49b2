"""Conclusions that are computed from a study, each with its evidence.

Tests are Kolmogorov-Smirnov tests at the 95% level, as in Hinchliffe 2001, section 3.4.1.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.papers.studies.results import Study, shift

LEVEL = 0.05


class Claim(NamedTuple):
    """A statement about one `case`, whether it `holds`, and the figures that decide that."""

    case: str
    statement: str
    holds: bool
    evidence: str


def table(claims: Iterable[Claim], source: str = "conclusion") -> pd.DataFrame:
    """The claims as a table for reading, with their statements under the heading `source`."""
    rows = [(c.case, c.statement, "yes" if c.holds else "no", c.evidence) for c in claims]
    return pd.DataFrame(rows, columns=["case", source, "holds", "evidence"]).set_index("case")


def lower(case: str, statement: str, first: float, second: float, what: str) -> Claim:
    """The claim that rests on one figure, called `what`, being lower than another."""
    return Claim(case, statement, bool(first < second), f"{what} {first:.3g} against {second:.3g}")


def more_accurate(study: Study, first: str, second: str, part: str = "validation") -> Claim:
    """The errors of `first` are significantly lower, by the one-sided test."""
    p = study.ks(first, second, part).lower
    evidence = f"{_medians(study, first, second, part)}; one-sided p = {p:.2g}"
    return Claim(study.case.name, f"{first} is more accurate than {second}", p < LEVEL, evidence)


def different(study: Study, first: str, second: str) -> Claim:
    """The two distributions of validation errors differ, by the two-sided test."""
    p = study.ks(first, second).different
    evidence = f"{_medians(study, first, second, 'validation')}; two-sided p = {p:.2g}"
    return Claim(study.case.name, f"{first} and {second} differ significantly", p < LEVEL, evidence)


def alike(study: Study, first: str, second: str) -> Claim:
    """The two-sided test finds no difference, which is no proof that there is none."""
    case, _, differs, evidence = different(study, first, second)
    return Claim(case, f"{first} and {second} do not differ significantly", not differs, evidence)


def more_consistent(study: Study, first: str, second: str) -> Claim:
    """The validation errors of `first` have the lower standard deviation."""
    one, other = (float(study.values(method).std()) for method in (first, second))
    return lower(study.case.name, f"{first} varies less than {second}", one, other, "s.d.")


def best_model(study: Study, first: str, second: str) -> Claim:
    """The best run of `first` beats that of `second` on the validation data."""
    one, other = (study.values(method).min() for method in (first, second))
    statement = f"{first} finds a better single model than {second}"
    return lower(study.case.name, statement, one, other, "lowest RMS")


def cheaper(study: Study, first: str, second: str) -> Claim:
    """`first` takes fewer operations to reach the lowest mean error that both reach."""
    curves = [study.effort(method)["mean"] for method in (first, second)]
    target = max(curve.min() for curve in curves)
    one, other = (float((curve <= target).idxmax()) for curve in curves)
    statement = f"{first} needs fewer operations than {second}"
    return lower(study.case.name, statement, one, other, f"to a mean RMS of {target:.3g}:")


def drops(study: Study, method: str, name: str) -> Claim:
    """The best model of `method` does not read the input `name`."""
    used = study.best(method).inputs
    statement = f"the best model of {method} leaves out {name}"
    return Claim(study.case.name, statement, name not in used, f"it reads {', '.join(used)}")


def better_front(case: str, hypervolumes: "pd.Series[float]", first: str, second: str) -> Claim:
    """The fronts of `first` have significantly larger hypervolumes, by the one-sided test."""
    one, other = (np.asarray(hypervolumes[method], float) for method in (first, second))
    p = shift(one, other).higher
    medians = f"median hypervolume {np.median(one):.3f} against {np.median(other):.3f}"
    statement = f"{first} finds better fronts than {second}"
    return Claim(case, statement, p < LEVEL, f"{medians}; one-sided p = {p:.2g}")


def _medians(study: Study, first: str, second: str, part: str) -> str:
    one, other = (np.median(study.values(method, part)) for method in (first, second))
    return f"median RMS {one:.3g} against {other:.3g}"
