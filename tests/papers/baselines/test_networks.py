import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import expit

from workbench.data import Dataset
from workbench.papers.baselines import backpropagation, filter_network
from workbench.papers.baselines.networks import fit_network, starting_weights
from workbench.papers.cases import load

BOUNDS = np.array([0, 12, 13, 30])
shapes = given(st.integers(1, 4), st.integers(1, 6), st.integers(0, 999))


def random_network(inputs, hidden, seed, dynamic):
    rng = np.random.default_rng(seed)
    return starting_weights(inputs, hidden, dynamic, rng), rng.uniform(size=(inputs + 1, 30))


def plain_feedforward(weights, signals):
    units = weights[:-1].reshape(-1, len(signals) + 1)
    return weights[-1] + units[:, -1] @ np.tanh(units[:, :-2] @ signals[:-1] + units[:, [-2]])


def plain_filtered(weights, signals):
    output = np.full(signals.shape[1], weights[-1])
    for *slopes, bias, gain, logit in weights[:-1].reshape(-1, len(signals) + 2):
        pole, pieces = expit(logit), np.split(np.tanh(slopes @ signals[:-1] + bias), BOUNDS[1:-1])
        states = [h[0] + lfilter([0, 1 - pole], [1, -pole], h - h[0]) for h in pieces]
        output += gain * np.concatenate(states)
    return output


def differences(function, weights):
    steps = 1e-6 * np.eye(len(weights))
    return np.array([(function(weights + s) - function(weights - s)) / 2e-6 for s in steps])


@shapes
def test_back_propagation_equals_finite_differences(inputs, hidden, seed):
    weights, signals = random_network(inputs, hidden, seed, dynamic=False)

    def mean_square(weights):
        return np.mean((plain_feedforward(weights, signals) - signals[-1]) ** 2)

    error, gradient = backpropagation.error_and_gradient(weights, signals)
    assert error == pytest.approx(mean_square(weights), rel=1e-12)
    assert np.allclose(gradient, differences(mean_square, weights), atol=1e-8)


@shapes
def test_the_filter_networks_jacobian_equals_finite_differences(inputs, hidden, seed):
    weights, signals = random_network(inputs, hidden, seed, dynamic=True)
    output, jacobian = filter_network.respond(weights, signals, BOUNDS, True)
    assert np.allclose(output, plain_filtered(weights, signals), atol=1e-12)
    assert np.allclose(
        jacobian, differences(lambda w: plain_filtered(w, signals), weights), atol=1e-8
    )


@shapes
def test_units_start_with_nguyen_and_widrows_slopes_and_centres(inputs, hidden, seed):
    units = random_network(inputs, hidden, seed, dynamic=False)[0][:-1].reshape(hidden, -1)
    length = 0.7 * hidden ** (1 / inputs)
    assert np.linalg.norm(units[:, :inputs] / 2, axis=1) == pytest.approx(length)
    assert (np.abs(units[:, :inputs].sum(axis=1) / 2 + units[:, inputs]) <= length).all()


def test_weight_elimination_shrinks_small_idle_weights_and_spares_large_ones():
    idle = np.array(
        [[0.0] * 4, [0.0] * 4, [1.0] * 4]
    )  # Inputs at zero give their weights no slope.
    start = np.array([0.01, 10.0, 0.0, 0.0, 0.0])
    weights, history = backpropagation.train(start, idle, idle, 50)
    epochs = history[:, 1:].sum(axis=1).argmin()
    assert weights[0] / 0.01 == pytest.approx((1 - 1e-5) ** epochs, abs=1e-6)
    assert weights[0] < 0.01
    assert weights[1] == pytest.approx(10, rel=1e-7)


def scaled_rms(network, data, case):
    errors = network.simulate(data) - data.frame[case.output]
    return np.sqrt(np.mean(errors**2)) / np.ptp(case.train.signals[-1])


@pytest.mark.parametrize(("name", "linear"), [("static", 0.0730), ("extruder_dynamic", 0.0702)])
def test_the_kept_epoch_has_the_lowest_summed_error_and_beats_a_linear_model(name, linear):
    case = load(name)
    network = fit_network(case.train, case.validation, hidden=5)
    errors = [scaled_rms(network, data, case) for data in (case.train, case.validation)]
    history = network.history[["train", "validation"]]
    assert errors == pytest.approx(list(history.loc[network.epoch]))
    assert sum(errors) == pytest.approx(history.sum(axis=1).min())
    assert scaled_rms(network, case.test, case) < linear
    assert (np.diff(network.history["flops"]) > 0).all()


@pytest.mark.parametrize("name", ["static", "narendra"])
def test_the_seed_decides_the_fit_and_validation_rows_never_steer_it(name):
    case = load(name)
    first, again, other = (
        fit_network(case.train, held_out, seed=seed, epochs=20).history["train"]
        for held_out, seed in [(case.validation, 1), (case.test, 1), (case.validation, 2)]
    )
    assert first.equals(again)
    assert not first.equals(other)


def hammerstein(seed, delay=0):
    u = np.random.default_rng(seed).uniform(-1, 1, 150)
    u[: delay + 2] = 0
    y = 300 + 20 * lfilter([0] * (delay + 1) + [0.3], [1, -0.7], np.tanh(2 * u))
    stamps = pd.date_range("2020-01-01", periods=150, freq="2s")
    return pd.DataFrame({"valve": 50 + 40 * u, "level": y}, index=stamps)


def fitted(tables, **options):
    return fit_network(*(Dataset(table, ["valve"], "level") for table in tables), 2, **options)


@pytest.mark.parametrize("delay", [0, 4])
def test_a_filter_network_recovers_a_hammerstein_plant_in_the_users_units(delay):
    network = fitted([hammerstein(0, delay), hammerstein(1, delay)], delay=delay)
    new = hammerstein(2, delay)
    pd.testing.assert_series_equal(
        network.simulate(new[["valve"]]), new["level"], atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("name", ["static", "wiener"])
def test_rows_without_a_measured_output_are_not_scored(name):
    case = load(name)
    table = case.train.frame
    table.loc[::3, "y"] = np.nan
    sparse = Dataset(table, case.inputs, "y", dynamic=case.dynamic)
    network = fit_network(sparse, sparse, epochs=30)
    expected = np.sqrt(((network.simulate(table) - table["y"]) ** 2).mean())
    span = table["y"].max() - table["y"].min()
    assert network.history["train"].min() * span == pytest.approx(expected)
    assert network.epoch > 0


def test_warm_up_rows_come_back_as_measured_and_no_other_output_is_read():
    network = fitted([hammerstein(0), hammerstein(1)], epochs=2)
    tables = [hammerstein(2), hammerstein(3)]
    warmed, blind = (
        network.simulate(tables, warmup=5),
        network.simulate([t[["valve"]] for t in tables]),
    )
    for number, table in enumerate(tables):
        assert list(warmed[number].iloc[:5]) == list(table["level"].iloc[:5])
        assert list(warmed[number].iloc[5:]) == list(blind[number].iloc[5:])
    assert network.predict(tables, horizon=3).equals(blind)
    assert list(network.simulate(tables[0], warmup=10**6)) == list(tables[0]["level"])


def test_a_dataset_with_its_inputs_in_another_order_gives_the_same_output():
    case = load("static")
    network = fit_network(case.train, case.validation, epochs=20)
    shuffled = Dataset(case.test.frame, case.inputs[::-1], "y", dynamic=False)
    pd.testing.assert_series_equal(network.simulate(shuffled), network.simulate(case.test))


def test_data_at_another_sample_period_is_refused():
    network = fitted([hammerstein(0), hammerstein(1)], epochs=1)
    with pytest.raises(ValueError, match="every 2 s, but the data is sampled every 4 s"):
        network.simulate(hammerstein(2).iloc[::2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"hidden": 0}, "hidden must be a whole number from 1"),
        ({"epochs": 2.5}, "epochs must be a whole number"),
        ({"delay": 3}, "no delay to remove"),
        ({"validation": pd.DataFrame()}, "validation must be a Dataset"),
        ({"validation": load("wiener").test}, "u1"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    case = load("static")
    with pytest.raises(ValueError, match=message):
        fit_network(**{"train": case.train, "validation": case.validation} | arguments)
