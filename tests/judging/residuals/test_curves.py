import numpy as np
import pandas as pd
import pytest

from benchmarks import calibration as cases
from workbench.judging.residuals import correlation_tests, resampler


@pytest.fixture
def few_draws(monkeypatch):
    """The rate is 5% with any number of draws, so many trials can be quick."""
    monkeypatch.setattr(resampler, "_MOST_DRAWS", 40)


@pytest.mark.usefixtures("few_draws")
def test_pure_noise_fails_about_one_time_in_twenty():
    rates = pd.DataFrame(
        cases.false_alarms(cases.experiment, noise, signal, trials=100)
        for noise in (cases.white, cases.coloured)
        for signal in cases.INPUTS.values()
    )
    assert 0.02 <= rates["not passed"].mean() <= 0.08
    assert 0.02 <= rates["feedback"].mean() <= 0.08
    assert 0.01 <= rates["not white"][:3].mean() <= 0.1
    assert rates["not passed"].max() <= 0.12
    assert rates["not white"][3:].min() == 1


@pytest.mark.usefixtures("few_draws")
@pytest.mark.parametrize("layout", cases.LAYOUTS)
def test_coloured_noise_seldom_fails_in_any_layout(layout):
    assert cases.false_alarms(cases.LAYOUTS[layout], cases.coloured, trials=50).iloc[0] <= 0.14


def test_the_pointwise_band_holds_95_percent_in_many_short_experiments():
    rng = np.random.default_rng(0)
    results = [correlation_tests(**cases.short_experiments(rng, cases.coloured)) for _ in range(20)]
    linear = pd.concat(result.to_frame() for result in results).query("test in ('ue', 'u2e')")
    assert 0.02 <= (linear.tested.abs() > linear.pointwise).mean() <= 0.1


@pytest.mark.parametrize("power", [1, 2])
def test_a_small_missing_term_is_caught_and_named(power):
    assert cases.detection(power, cases.white, trials=20).min() >= 0.95


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("shape", [lambda k: 1.0 * (k > 70), lambda k: np.sin(k / 9)])
def test_a_plain_trace_of_one_step_or_sine_does_not_pass_for_coloured_noise(shape, noise):
    k = np.arange(200)
    residuals = shape(k - 3) + noise * np.random.default_rng(0).normal(size=200)
    assert correlation_tests(residuals, shape(k)).passed is False


def test_residuals_of_changing_size_are_white_but_follow_the_input():
    rng = np.random.default_rng(0)
    u = cases.slow(rng, 1000)
    result = correlation_tests(rng.normal(size=1000) * u**2, u)
    assert (result.white, result.passed) == (True, False)
    assert any("size follows u[k" in hint for hint in result.hints)


def test_billings_zhu_correlations_equal_their_definition():
    u, e, y = np.random.default_rng(0).normal(size=(3, 300))
    found = correlation_tests(e, u, output=y + 9).to_frame().set_index(["test", "lag"])
    product = (y - y.mean()) * (e - e.mean())
    for test, past in [("ye_e2", (e - e.mean()) ** 2), ("ye_u2", (u - u.mean()) ** 2)]:
        a, b = product - product.mean(), past - past.mean()
        expected = a[3:] @ b[:-3] / np.sqrt((a @ a) * (b @ b))
        assert found.loc[(test, 3), "correlation"] == pytest.approx(expected)
