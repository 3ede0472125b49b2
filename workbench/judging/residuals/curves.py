"""Each test's correlations against lag, with bands that hold a 5% rate of false alarms."""

from collections.abc import Sequence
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
    output: str | None = None
    """The output whose residuals these are, if several are tested together."""

    @property
    def outside(self) -> Flags:
        """The lags at which the correlation leaves the family-wise band."""
        return np.abs(self.values) > self.familywise


def measure(records: Sequence[Residuals], lags: int) -> tuple[list[Curve], int]:
    """Every test's curve for each output, and the highest order that whitened the residuals."""
    curves, chance, order, blank = list[Curve](), {}, 0, np.full(lags + 1, np.nan)
    for each in records:
        correlator = Correlator(each.inputs, each.bounds, each.scored, lags, each.output_size)
        pairs = _pairs(each, correlator)
        reasons, output = _reasons(each, correlator, pairs), each.name if records[1:] else None
        if pairs.keys() - reasons.keys():
            resampler = Resampler(each, correlator)
            raw, drawn = resampler.raw(), resampler.draw()
            order = max(order, resampler.whitener.order)
        for key, counts in pairs.items():
            name = None if key[1] is None else each.names[key[1]]
            curve = Curve(key[0], name, blank, blank, blank, blank, reasons.get(key, ""), output)
            if key not in reasons:
                error = _standard_errors(drawn[key], counts, correlator)
                plain, judged = (np.where(error > 0, c[key][0], np.nan) for c in (raw, drawn))
                curve = replace(curve, raw=plain, values=judged, pointwise=POINTWISE * error)
                chance[len(curves)] = drawn[key], error
            curves.append(curve)

    for family in {TESTS[curves[place].test].family for place in chance}:
        places = [place for place in chance if TESTS[curves[place].test].family == family]
        draws, errors = zip(*(chance[place] for place in places), strict=True)
        fewest = min(map(len, draws))
        bands = _familywise(np.array([each[:fewest] for each in draws]), np.array(errors))
        for place, error, band in zip(places, errors, bands, strict=True):
            if curves[place].test in ("ue", "u2e"):
                # Noise-free residuals of one step whiten to one spike, which a shuffle often drops
                # near the step again. So close a match is no accident all the same.
                band = np.minimum(band, _WIDEST_LINEAR_BAND * error)
            curves[place] = replace(curves[place], familywise=band)
    return curves, order


def _standard_errors(drawn: Floats, pairs: Floats, correlator: Correlator) -> Floats:
    """The size of a chance correlation at each lag; NaN where too few pairs stand behind it."""
    errors = np.sqrt(np.where(pairs >= _FEWEST_PAIRS, pairs, np.nan)) / len(correlator.rows)
    # The formula is smoother than the draws, but misses the edges of many short experiments.
    spread = np.sqrt(np.mean(drawn[1:] ** 2, axis=0))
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
