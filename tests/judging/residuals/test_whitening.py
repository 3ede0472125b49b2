import numpy as np
import pytest
from scipy.stats import multivariate_normal

from benchmarks.calibration import coloured
from workbench.judging.residuals.whitening import fit_whitener


def test_the_filter_of_an_autoregression_is_recovered():
    signal = coloured(np.random.default_rng(0), 20_000)
    matrix = fit_whitener(signal, np.zeros(20_000, int), np.arange(20_000)).matrix.tocsr()
    expected = np.array([-0.9, 1]) / np.sqrt(1 - 0.9**2)
    assert matrix[[100], 99:101].toarray()[0] == pytest.approx(expected, rel=0.03)


def test_no_sample_is_predicted_from_another_experiment():
    signal, experiment = coloured(np.random.default_rng(0), 600), np.arange(600) // 30
    rows, columns = fit_whitener(signal, experiment, np.arange(600)).matrix.nonzero()
    assert (rows != columns).any()
    assert (experiment[rows] == experiment[columns]).all()


def test_the_criterion_is_the_gaussian_likelihood_also_of_short_experiments():
    signal = coloured(np.random.default_rng(0), 300)
    whitener = fit_whitener(signal, np.arange(300) // 10, np.arange(300))
    matrix = whitener.matrix.toarray()
    covariance = np.linalg.inv(matrix.T @ matrix) * np.mean((matrix @ signal) ** 2)
    deviance = -2 * multivariate_normal(cov=covariance).logpdf(signal)
    expected = deviance - 300 * np.log(2 * np.pi * np.e) + 2 * whitener.order
    assert whitener.aic(signal) == pytest.approx(expected)


def test_unevenly_spaced_samples_come_out_equally_large_after_any_wait():
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(rng.random(50_000) < 0.2)
    signal = coloured(rng, 50_000)[rows]
    white = (fit_whitener(signal, np.zeros(50_000, int), rows).matrix @ signal)[1:]
    waits = np.diff(rows)
    assert white[waits == 1].std() == pytest.approx(white[waits > 9].std(), rel=0.1)
