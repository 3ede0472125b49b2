from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.judging.residuals import Correlator


def textbook(residuals, inputs, bounds, lags):
    """Equations 7-7 and 7-8 of Hinchliffe (2001), with Billings and Voon's own third product."""
    rows = np.arange(len(residuals))
    experiment = np.searchsorted(bounds, rows, side="right")
    count = np.isfinite(residuals).sum()

    def lagged_sum(now, past, lag):
        k = rows[lag:]
        k = k[experiment[k] == experiment[k - lag]]
        return np.nansum(now[k] * past[k - lag])

    def phi(x, y, lag):
        x, y = x - np.nanmean(x), y - np.nanmean(y)
        return lagged_sum(x, y, lag) / (count * np.nanstd(x) * np.nanstd(y))

    e, values = residuals, np.zeros((5, max(len(inputs), 1), lags + 1))
    for lag in range(lags + 1):
        values[0, 0, lag] = phi(e, e, lag) if lag else 0
        for i, u in enumerate(inputs - inputs.mean(axis=1, keepdims=True)):
            third = lagged_sum(e, e * u, lag + 1) / (np.nansum(e**2) * u.std()) if lags else 0
            values[1:, i, lag] = phi(e, u, lag), third, phi(e, u**2, lag), phi(e**2, u**2, lag)
    return values


def whole(inputs, **options):
    rows = inputs.shape[1]
    return Correlator(inputs, np.array([0, rows]), np.ones(rows, bool), **options)


@given(
    lengths=st.lists(st.integers(1, 60) | st.just(1100), max_size=4),
    inputs=st.integers(0, 3),
    lags=st.integers(0, 30),
    missing=st.sampled_from([0, 0.5]),
)
def test_correlations_equal_the_textbook_sums(lengths, inputs, lags, missing):
    rng, bounds = np.random.default_rng(0), np.cumsum([0, *lengths, 25])
    u = rng.gamma(2, size=(inputs, bounds[-1])) + 50
    e = np.where(rng.random(bounds[-1]) < missing, np.nan, rng.normal(0.5, 2, bounds[-1]))
    found = Correlator(u, bounds, np.isfinite(e), lags)(e)
    expected = textbook(e, u, bounds, lags)
    shares = np.clip(np.abs(expected) - 1.96 / np.sqrt(np.isfinite(e).sum()), 0, None).sum((1, 2))
    np.testing.assert_allclose(found.values, expected, atol=1e-11)
    np.testing.assert_allclose(found.shares, shares, atol=1e-10)
    assert found.excess == pytest.approx(shares.sum())
    assert (found.acf, found.ccf) == pytest.approx(np.abs(expected[:2]).max((1, 2)))


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_a_diverged_run_has_the_worst_score_and_gives_no_clues(bad):
    u, e = np.random.default_rng(0).normal(size=(2, 100))
    e[50] = bad
    found = whole(u[None])(e)
    assert found.excess == found.acf == found.ccf == np.inf
    assert found.clues() == []


def test_an_exact_model_has_no_excess():
    u = np.sin(np.arange(100.0))
    assert whole(u[None], output_size=300.0)(1e-13 * u).excess == 0
    assert whole(u[None], output_size=1e-12)(1e-13 * u).excess > 1


def test_constant_signals_correlate_with_nothing():
    e = np.random.default_rng(0).normal(size=100)
    values = whole(np.array([np.full(100, 0.1), np.tile([0.1, 0.7], 50)]))(e).values
    assert not values[1:, 0].any()
    assert not values[3:, 1].any()


def test_clues_name_the_missing_terms_strongest_first():
    rng = np.random.default_rng(0)
    u, e = rng.normal(size=(2, 2000)), rng.normal(size=2000)
    e += 0.5 * np.roll(e, 4) + np.roll(u[1], 7) ** 2 + 0.8 * np.roll(u[0], 2)
    clues = whole(u)(e).clues(3)
    assert [clue[:3] for clue in clues] == [(1, 7, 2), (0, 2, 1), (None, 4, 1)]


def test_threads_share_one_correlator():
    rng = np.random.default_rng(0)
    correlator, draws = whole(rng.normal(size=(2, 3000))), rng.normal(size=(40, 3000))
    with ThreadPoolExecutor(4) as pool:
        found = [c.excess for c in pool.map(correlator, draws)]
    assert found == [correlator(e).excess for e in draws]
