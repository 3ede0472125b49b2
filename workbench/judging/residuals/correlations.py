"""The five Billings-Voon correlations and their excess Φ, quick enough for every candidate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.judging.residuals.sums import LAGS_A_PASS, ROUND_OFF, billings_voon, lagged_sums

EXCESS_LAGS = 20
POINTWISE = 1.96

BILLINGS_VOON = {
    "ee": "residuals with their own past",
    "ue": "residuals with past inputs",
    "eeu": "residuals with past products of residual and input",
    "u2e": "residuals with past squared inputs",
    "u2e2": "squared residuals with past squared inputs",
}
"""What each test correlates, by its name, in the order of `Correlations.values`."""


class Clue(NamedTuple):
    """Residuals follow `input`[k - `lag`] ** `power`, with a correlation of size `strength`."""

    input: int | None
    """The input's position, or None for the output's own past."""
    lag: int
    power: int
    strength: float


@dataclass(frozen=True, eq=False)
class Correlations:
    """The Billings-Voon correlations of one set of residuals (Hinchliffe 2001, section 7.3)."""

    values: Floats
    """Indexed [test, input, lag]. The autocorrelation stands once, at input 0, without lag 0."""
    band: float
    """The pointwise 95% limit, 1.96/√N."""

    @property
    def excess(self) -> float:
        """Φ: the sum of max(0, |φ| - 1.96/√N) over all tests, inputs and lags."""
        return float(self.shares.sum())

    @property
    def shares(self) -> Floats:
        """Each test's part of Φ, in the order of `BILLINGS_VOON`."""
        shares: Floats = np.maximum(np.abs(self.values) - self.band, 0.0).sum(axis=(1, 2))
        return shares

    @property
    def acf(self) -> float:
        """The size of the largest autocorrelation."""
        return float(np.abs(self.values[0]).max())

    @property
    def ccf(self) -> float:
        """The size of the largest correlation with an input."""
        return float(np.abs(self.values[1]).max())

    def clues(self, count: int = 5) -> list[Clue]:
        """The strongest evidence of missing terms, strongest first: peaks outside the band."""
        sizes = np.abs(self.values[[0, 1, 3]])
        found = np.argwhere(_peaks(sizes) & (sizes > self.band) & np.isfinite(sizes))
        strengths = sizes[tuple(found.T)]
        best = np.argsort(-strengths, kind="stable")[:count]
        return [
            Clue(source if test else None, lag, max(test, 1), strength)
            for (test, source, lag), strength in zip(
                found[best].tolist(), strengths[best].tolist(), strict=True
            )
        ]


class Correlator:
    """One data set's inputs, prepared for correlating many residuals. Threads may share it.

    `inputs` is [inputs, rows], `bounds` holds the offsets of the experiments from 0 to rows, and
    `scored` marks the rows that have residuals. Use `lags=0` for steady-state data. Residuals that
    are round-off beside `output_size`, the output's largest magnitude, correlate with nothing.
    """

    def __init__(
        self,
        inputs: Floats,
        bounds: Ints,
        scored: Flags,
        lags: int = EXCESS_LAGS,
        output_size: float = 0.0,
    ) -> None:
        self.lags = lags
        self.rows = np.flatnonzero(scored)
        self.output_size = output_size
        # With enough zeros before each experiment, no lag reaches into the one before it.
        experiment = np.repeat(np.arange(1, len(bounds)), np.diff(bounds))
        self._slots = np.arange(len(scored)) + experiment * (lags + 1) + LAGS_A_PASS
        self._scored_slots = self._slots[self.rows]
        self._length = len(scored) + len(bounds) * (lags + 1) + LAGS_A_PASS
        levels = standardise(inputs)
        self.powers = np.stack([levels, standardise(levels**2)])
        self.spaced_powers = self.space(self.powers)

    def __call__(self, residuals: Floats) -> Correlations:
        """Correlate residuals, one a row. If a scored one is not finite, every result is inf."""
        scored = residuals.take(self.rows)[None]
        if not np.isfinite(np.vdot(scored, scored)):
            values = self._zeros(1) + np.inf
        elif self.is_round_off(scored):
            values = self._zeros(1)
        else:
            values = self.billings_voon(scored, scored)
        return Correlations(values[0], POINTWISE / max(len(self.rows), 1) ** 0.5)

    def is_round_off(self, residuals: Floats) -> bool:
        """Whether the scored rows' residuals are constant to within round-off."""
        high, low = residuals.max(initial=-np.inf), residuals.min(initial=np.inf)
        return bool(high - low <= ROUND_OFF * max(self.output_size, high, -low))

    def billings_voon(self, draws: Floats, weights: Floats) -> Floats:
        """Correlations [draw, test, input, lag] of residuals [draw, scored row].

        `weights` stands in for the residuals in the two input tests that are linear in them.
        """
        found, work = self._zeros(len(draws)), np.zeros((5, self._length))
        billings_voon(draws, weights, self._scored_slots, self.spaced_powers, work, found)
        return found

    def space(self, signals: Floats) -> Floats:
        """Set zeros between the experiments of signals that cover all rows or the scored ones."""
        spaced = np.zeros((*signals.shape[:-1], self._length))
        whole = signals.shape[-1] == len(self._slots)
        spaced[..., self._slots if whole else self._scored_slots] = signals
        return spaced

    def sums(self, leads: Floats, lagged: Floats) -> Floats:
        """Σ leads[i, k] lagged[i, k-τ] as [i, τ], for spaced signals. A lone one pairs with all."""
        sums = np.zeros((*np.broadcast_shapes(len(leads), len(lagged)), self.lags + 1))
        lagged_sums(leads, lagged, sums)
        return sums

    def _zeros(self, draws: int) -> Floats:
        return np.zeros((draws, len(BILLINGS_VOON), self.powers.shape[1] or 1, self.lags + 1))


def standardise(signals: Floats) -> Floats:
    """Each row at mean 0 and deviation 1. A row that is constant to round-off becomes 0."""
    size = np.abs(signals).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    centred: Floats = signals / size
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.vecdot(centred, centred) / signals.shape[1])[:, None]
    centred /= np.where(spread > ROUND_OFF, spread, np.inf)
    return centred


def _peaks(sizes: Floats) -> Flags:
    """Mark the lags, along the last axis, that stand above their neighbours."""
    rising = sizes[..., 1:] > sizes[..., :-1]
    marks = np.ones(sizes.shape, dtype=bool)
    marks[..., 1:] = rising
    marks[..., :-1] &= ~rising
    return marks
