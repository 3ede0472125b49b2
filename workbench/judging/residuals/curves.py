"""Each test's correlations against lag, with bands that hold a 5% rate of false alarms."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from workbench.arrays import Flags, Floats
from workbench.judging.residuals.correlations import POINTWISE, Correlator
from workbench.judging.residuals.gathering import Residuals
from workbench.judging.residuals.resampler import ONE_IN, Key, Resampler


class Test(NamedTuple):
    """How a test is named and read. The correlations of one family together make one 5% test."""

    family: str
    symbol: str
    title: str
    finding: str


TESTS = {
    "ee": Test("white", "φ(ε, ε)", "own past", "residuals follow residual{when}"),
    "ue": Test("passed", "φ(u, ε)", "input", "residuals follow {u}{when}"),
    "u2e": Test("passed", "φ(u², ε)", "squared input", "residuals follow {u}{when}²"),
    "eeu": Test(
        "passed", "φ(εu, ε)", "input × residual", "residuals follow {u}{when} × residual{when}"
    ),
    "u2e2": Test("passed", "φ(u², ε²)", "spread", "the residuals' size follows {u}{when}²"),
    "ye_u2": Test("output", "φ(u², yε)", "Billings-Zhu", "output × residual follows {u}{when}²"),
    "ye_e2": Test(
        "output", "φ(ε², yε)", "Billings-Zhu", "output × residual follows residual{when}²"
    ),
    "eu": Test("feedback", "φ(ε, u)", "feedback", "{u} follows residual{when}"),
}
"""Every test by its name. In a symbol φ(a, b), a is the lagged signal."""

_FEWEST_SAMPLES = 20
_FEWEST_PAIRS = 10
_WIDEST_LINEAR_BAND = 7.0  # standard errors


@dataclass(frozen=True, eq=False)
class Curve:
    """One test's correlations at lags 0, 1, 2, …; NaN at the lags that were not tested."""

    test: str
    input: str | None
    raw: Floats
    """The textbook correlations."""
    values: Floats
    """The correlations that are judged: those of the whitened residuals, except in `ee`."""
    pointwise: Floats
    familywise: Floats
    untestable: str = ""
    """Why no lag could be tested, if so."""

    @property
    def outside(self) -> Flags:
        """The lags at which the correlation leaves the family-wise band."""
        return np.abs(self.values) > self.familywise


def measure(record: Residuals, lags: int) -> tuple[list[Curve], int]:
    """Every test's curve, and the order of the autoregression that whitened the residuals."""
    correlator = Correlator(record.inputs, record.bounds, record.scored, lags, record.output_size)
    pairs = _pairs(record, correlator)
    reasons = _reasons(record, correlator, pairs)
    blank = np.full(lags + 1, np.nan)
    curves = {}
    for test, i in pairs:
        name, reason = None if i is None else record.names[i], reasons.get((test, i), "")
        curves[test, i] = Curve(test, name, blank, blank, blank, blank, reason)
    testable = [key for key in curves if key not in reasons]
    if not testable:
        return list(curves.values()), 0

    resampler = Resampler(record, correlator)
    raw, drawn = resampler.raw(), resampler.draw()
    for family in {test.family for test in TESTS.values()}:
        keys = [key for key in testable if TESTS[key[0]].family == family]
        if not keys:
            continue
        draws = np.array([drawn[key] for key in keys])
        errors = _standard_errors(draws, np.array([pairs[key] for key in keys]), correlator)
        bands = _familywise(draws, errors)
        for key, error, band in zip(keys, errors, bands, strict=True):
            if key[0] in ("ue", "u2e"):
                # Noise-free residuals of one step whiten to one spike, which a shuffle often drops
                # near the step again. So close a match is no accident all the same.
                band = np.minimum(band, _WIDEST_LINEAR_BAND * error)
            curves[key] = replace(
                curves[key],
                raw=np.where(np.isnan(error), np.nan, raw[key][0]),
                values=np.where(np.isnan(error), np.nan, drawn[key][0]),
                pointwise=POINTWISE * error,
                familywise=band,
            )
    return list(curves.values()), resampler.whitener.order


def _standard_errors(drawn: Floats, pairs: Floats, correlator: Correlator) -> Floats:
    """The size [curve, lag] of a chance correlation; NaN where too few pairs stand behind it."""
    errors = np.sqrt(np.where(pairs >= _FEWEST_PAIRS, pairs, np.nan)) / len(correlator.rows)
    # The formula is smoother than the draws, but misses the edges of many short experiments.
    spread = np.sqrt(np.mean(drawn[:, 1:] ** 2, axis=1))
    return np.where(spread > 1.5 * errors, spread, errors)


def _familywise(drawn: Floats, errors: Floats) -> Floats:
    """Bands [curve, lag] that one in 20 of the draws [curve, draw, lag] leaves anywhere."""
    largest = np.nanmax(np.abs(drawn) / errors[:, None], axis=2)
    # Each curve gets its own width, or those with heavy tails would use up the whole 5%.
    widths = np.maximum(np.quantile(largest, 0.8, axis=1, keepdims=True), 1.0)
    worst = np.sort((largest / widths).max(axis=0))
    limit = worst[-1 - len(worst) // ONE_IN] * (1 + 1e-9)  # a draw at the limit is inside
    bands: Floats = limit * widths * errors
    return bands


def _pairs(record: Residuals, correlator: Correlator) -> dict[Key, Floats]:
    """How many products stand behind each lag of each test that applies to this record."""
    scored_next = np.append(record.scored[1:] & (np.diff(record.experiment) == 0), False)
    marks = np.array([[record.scored], [scored_next], [np.ones_like(scored_next)]], dtype=float)
    scored, before_scored, every = correlator.space(marks)
    after_lag_0 = np.arange(correlator.lags + 1) > 0
    own = correlator.sums(scored, scored)[0] * after_lag_0
    cross = correlator.sums(scored, every)[0]
    by_input = {
        "ue": cross,
        "eeu": correlator.sums(before_scored, scored)[0] * after_lag_0.any(),
        "u2e": cross,
        "u2e2": cross,
        "eu": correlator.sums(every, scored)[0] * after_lag_0,
    }
    pairs: dict[Key, Floats] = {("ee", None): own}
    if record.output is not None:
        pairs["ye_e2", None], by_input["ye_u2"] = own, cross
    return pairs | {
        (test, i): counts for i in range(len(record.inputs)) for test, counts in by_input.items()
    }


def _reasons(record: Residuals, correlator: Correlator, pairs: dict[Key, Floats]) -> dict[Key, str]:
    """Why each test that the data cannot support is left out."""
    count = len(correlator.rows)
    if count < _FEWEST_SAMPLES:
        return dict.fromkeys(pairs, f"too few samples: {count}, where {_FEWEST_SAMPLES} are needed")
    if correlator.is_round_off(record.residuals[correlator.rows]):
        advice = " (pass output= if its units are that small)" if record.output is None else ""
        return dict.fromkeys(pairs, f"the residuals are constant or at round-off{advice}")
    too_few = "too few pairs of samples" if correlator.lags else "steady-state rows have no order"
    reasons = {key: too_few for key, counts in pairs.items() if counts.max() < _FEWEST_PAIRS}
    for i, (level, square) in enumerate(zip(*correlator.powers, strict=True)):
        if not level.any():
            reasons |= {key: "the input is constant" for key in pairs if key[1] == i}
        elif np.isin(level, [level.min(), level.max()]).all():
            # The square is then constant, or the input over again.
            tests = ["u2e"] if square.any() else ["u2e", "u2e2", "ye_u2"]
            reasons |= {(test, i): "the input has only two levels" for test in tests}
    return reasons
