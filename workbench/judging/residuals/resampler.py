"""The correlations that chance alone gives, from residuals rearranged at random.

The inputs stay as they are, so the result holds for any input, any gaps and any experiment
lengths. Shuffling is fair only to white residuals, so they are whitened first. The test of
whiteness itself redraws their signs, and so does not mistake a changing variance for correlation.
"""

from collections import defaultdict

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.judging.residuals.correlations import BILLINGS_VOON, Correlator, standardise
from workbench.judging.residuals.gathering import Residuals
from workbench.judging.residuals.whitening import Whitener, fit_whitener

Key = tuple[str, int | None]
"""A test's name, and the position of its input."""

ONE_IN = 20
"""The draws, the real one included, are a multiple of this many, so 5% of them is exact."""

_FEWEST_DRAWS, _MOST_DRAWS = 40, 400
_SAMPLES_IN_ALL_DRAWS = 2_000_000
_SAMPLES_A_BATCH = 30_000
_DECISIVE_AIC = 15.0  # chance gains this much from one term about once in 10,000 tries


class Resampler:
    """Correlates a record's residuals, and seeded rearrangements of them, in the same way."""

    def __init__(self, record: Residuals, correlator: Correlator) -> None:
        self._correlator = correlator
        rows = correlator.rows
        scale = np.abs(record.residuals[rows]).max()
        self._residuals = record.residuals[rows] / scale
        self._centred = self._residuals - self._residuals.mean()
        self._modelled = None
        if record.output is not None:
            modelled = record.output[rows] / scale - self._residuals
            self._modelled = modelled - modelled.mean()
        # Steady-state rows have no past, as if each were an experiment of its own.
        experiment = record.experiment if correlator.lags else np.arange(len(record.residuals))
        self.whitener = self._fit_noise(experiment)
        # Less of a residual is predictable after a long wait, so only like waits are swapped.
        waits = np.diff(rows, prepend=rows[0] - 1) if correlator.lags else np.ones_like(rows)
        classes = np.floor(2 * np.log2(waits))
        self._strata = [np.flatnonzero(classes == wait) for wait in np.unique(classes)]
        # An input's past explains some of its future, so only its surprises can show feedback.
        every = np.arange(len(experiment))
        surprises = [fit_whitener(u, experiment, every).matrix @ u for u in correlator.powers[0]]
        self._surprises = correlator.space(standardise(np.reshape(surprises, record.inputs.shape)))

    def raw(self) -> dict[Key, Floats]:
        """The correlations [1, lag] of the residuals as they are."""
        residuals, centred = self._residuals[None], self._centred[None]
        return self._input_tests(residuals, residuals, 1.0) | self._other_tests(centred, centred)

    def draw(self) -> dict[Key, Floats]:
        """The correlations [draw, lag] of the whitened residuals, then of their rearrangements."""
        rng, correlator = np.random.default_rng(0), self._correlator
        count, matrix = len(self._centred), self.whitener.matrix
        white = matrix @ self._centred
        white -= white.mean()
        # With filter A, Σ (Ae)(Au) = Σ (AᵀAe) u: the inputs are filtered too, at no cost per lag.
        adjoint = matrix.T
        powers = correlator.powers[..., correlator.rows].reshape(-1, count)
        gains = np.asarray(matrix @ powers.T).std(axis=0).reshape(2, -1, 1)
        gains[gains < 1e-6] = 1.0

        draws = min(max(_SAMPLES_IN_ALL_DRAWS // count, _FEWEST_DRAWS), _MOST_DRAWS)
        draws -= draws % ONE_IN
        batch = max(_SAMPLES_A_BATCH // correlator.spaced_powers.shape[2], 1)
        found = defaultdict(list)
        for first in range(0, draws, batch):
            shuffled = np.empty((min(batch, draws - first), count))
            for alike in self._strata:
                shuffled[:, alike] = rng.permuted(np.tile(white[alike], (len(shuffled), 1)), axis=1)
            flipped = self._centred * (2.0 * rng.integers(2, size=shuffled.shape, dtype=bool) - 1)
            if first == 0:
                shuffled[0], flipped[0] = white, self._centred
            weights = np.ascontiguousarray((adjoint @ shuffled.T).T)
            tests = self._input_tests(shuffled, weights, gains)
            for key, values in (tests | self._other_tests(shuffled, flipped)).items():
                found[key].append(values)
        return {key: np.concatenate(parts) for key, parts in found.items()}

    def _fit_noise(self, experiment: Ints) -> Whitener:
        """Fit the whitener, without the likeliest missing term if that is plainly there.

        Otherwise a large trace of a step or a sine would pass for the noise's own colour.
        """
        correlator, rows = self._correlator, self._correlator.rows
        plain = fit_whitener(self._centred, experiment, rows)
        if not correlator.powers.any():
            return plain
        sizes = np.abs(correlator.billings_voon(*[self._centred[None]] * 2)[0, [1, 3]])
        power, source, lag = np.unravel_index(sizes.argmax(), sizes.shape)
        earlier = np.maximum(rows - lag, np.searchsorted(experiment, experiment[rows]))
        term = standardise(correlator.powers[power, source, earlier][None])[0]
        rest = self._centred - term * np.mean(term * self._centred)
        without = fit_whitener(rest, experiment, rows)
        return without if without.aic(rest) < plain.aic(self._centred) - _DECISIVE_AIC else plain

    def _input_tests(
        self, draws: Floats, weights: Floats, gains: Floats | float
    ) -> dict[Key, Floats]:
        values = self._correlator.billings_voon(draws, weights)[:, :, : len(self._surprises)]
        values[:, [1, 3]] /= gains
        return {
            (test, i): values[:, t, i]
            for t, test in enumerate(BILLINGS_VOON)
            for i in range(len(self._surprises))
            if test != "ee"
        }

    def _other_tests(self, draws: Floats, flipped: Floats) -> dict[Key, Floats]:
        """Autocorrelation of `flipped`; feedback and the Billings-Zhu tests of `draws`."""
        sums, space, count = self._correlator.sums, self._correlator.space, draws.shape[1]
        signed, scaled = space(flipped), space(draws / (count * draws[0].std()))
        found: dict[Key, Floats] = {("ee", None): sums(signed, signed) / (signed[0] @ signed[0])}
        for i, surprise in enumerate(self._surprises):
            found["eu", i] = sums(surprise[None], scaled)
        if self._modelled is not None:
            products = space(standardise((self._modelled + draws) * draws) / count)
            found["ye_e2", None] = sums(products, space(standardise(draws**2)))
            for i, square in enumerate(self._correlator.spaced_powers[1]):
                found["ye_u2", i] = sums(products, square[None])
        return found
