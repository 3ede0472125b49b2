"""Compiled sums of lagged products, on signals whose experiments are set apart by zeros."""

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import summing_kernel, summing_routine

ROUND_OFF = 1e-12
"""A signal whose spread is below this share of its size holds nothing but round-off."""

LAGS_A_PASS = 7
_BLOCK = 1024  # rows that stay in the fastest cache while every lag passes over them


@summing_routine
def _slide(lead: Floats, lagged: Floats, sums: Floats) -> None:
    """Add Σ lead[k] lagged[k-τ] to sums[τ]. `lead` starts with len(sums) + LAGS_A_PASS zeros."""
    for start in range(len(sums) + LAGS_A_PASS - 1, len(lead), _BLOCK):
        now = lead[start : start + _BLOCK]
        for lag in range(0, len(sums), LAGS_A_PASS):
            past = lagged[start - lag - 6 :]
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = 0.0
            for k in range(len(now)):
                s0 += now[k] * past[k + 6]
                s1 += now[k] * past[k + 5]
                s2 += now[k] * past[k + 4]
                s3 += now[k] * past[k + 3]
                s4 += now[k] * past[k + 2]
                s5 += now[k] * past[k + 1]
                s6 += now[k] * past[k]
            found = (s0, s1, s2, s3, s4, s5, s6)
            for j in range(min(LAGS_A_PASS, len(sums) - lag)):
                sums[lag + j] += found[j]


@summing_routine
def _moments(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation."""
    mean = variance = 0.0
    for k in range(len(values)):
        mean += values[k]
    mean /= len(values)
    for k in range(len(values)):
        variance += (values[k] - mean) ** 2
    return mean, np.sqrt(variance / len(values))


@summing_kernel
def lagged_sums(leads: Floats, lagged: Floats, sums: Floats) -> None:
    """Add Σ leads[i, k] lagged[i, k-τ] to sums[i, τ]. A lone row pairs with every other row."""
    for i in range(len(sums)):
        _slide(leads[i % len(leads)], lagged[i % len(lagged)], sums[i])


@summing_kernel
def billings_voon(
    draws: Floats, weights: Floats, slots: Ints, powers: Floats, work: Floats, found: Floats
) -> None:
    """Fill found[draw, test, input, τ] with the five correlations of each row of `draws`.

    `powers` holds the standardised inputs, then their standardised squares, and `slots` says where
    among them each residual belongs. `weights` stands in for the residuals in the two tests that
    are linear in them. `work` (five signals) and `found` start as zeros.
    """
    centred, linear, scaled, energy, product = work[0], work[1], work[2], work[3], work[4]
    count = len(slots)
    for draw in range(len(draws)):
        residuals, weight, sums = draws[draw], weights[draw], found[draw]
        mean, spread = _moments(residuals)
        mean_weight = _moments(weight)[0]
        per_spread, per_rms = 1 / (spread * np.sqrt(count)), 1 / np.hypot(mean, spread)
        for k in range(count):
            product[k] = (residuals[k] * per_rms) ** 2
        mean_energy, energy_spread = _moments(product[:count])
        per_energy = 1 / (energy_spread * count) if energy_spread > ROUND_OFF else 0.0
        for k in range(count):
            slot = np.uint64(slots[k])
            centred[slot] = (residuals[k] - mean) * per_spread
            linear[slot] = (weight[k] - mean_weight) * (1 / (spread * count))
            scaled[slot] = residuals[k] * per_rms
            energy[slot] = (product[k] - mean_energy) * per_energy
        _slide(centred, centred, sums[0, 0])
        sums[0, 0, 0] = 0.0
        for i in range(powers.shape[1]):
            level, square = powers[0, i], powers[1, i]
            _slide(linear, level, sums[1, i])
            _slide(linear, square, sums[3, i])
            _slide(energy, square, sums[4, i])
            if sums.shape[2] > 1:  # even τ = 0 looks one row back, which steady state forbids
                for k in range(len(level)):
                    product[k] = scaled[k] * level[k] * (1 / count)
                _slide(scaled[1:], product, sums[2, i])
