import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from workbench.papers.cases import column, extruder, level, load, wiener
from workbench.papers.cases.steps import random_steps


@given(st.integers(1, 200), st.integers(1, 5), st.integers(0, 5), st.integers(0, 99))
def test_steps_keep_to_their_span_and_holds(rows, shortest, extra, seed):
    u = random_steps(rows, (2, 3), (shortest, shortest + extra), np.random.default_rng(seed))
    holds = np.diff(np.flatnonzero(np.diff(u, prepend=0)))
    assert len(u) == rows
    assert ((u >= 2) & (u <= 3)).all()
    assert ((holds >= shortest) & (holds <= shortest + extra)).all()


def test_the_static_system_is_equation_3_9():
    u1, u2, _, y = load("static").test.signals
    assert y == pytest.approx(u1**5 - 2 * u2**3 + u1)


@pytest.mark.parametrize(("name", "lag"), [("narendra", 1), ("narendra_delay", 11)])
def test_the_narendra_equation_holds_on_every_row_when_history_repeats_the_first(name, lag):
    table = load(name).train.frame
    y1, y2, u = (table[c].shift(n).bfill() for c, n in [("y", 1), ("y", 2), ("u", lag)])
    assert np.allclose(table["y"], y1 * y2 * (2.5 + y1) / (1 + y1**2 + y2**2) + u, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "variance", "long_term"),
    [
        ("MOGP1", 2.3765e-3, 4.878e-3),
        ("MOGP2", 1.9472e-3, 6.9257e-3),
        ("MOGP3", 1.5907e-3, 4.6729e-3),
        ("MOGP4", 1.5774e-3, 8.0448e-3),
        ("stepwise", 1.6701e-3, 8.5172e-3),
        ("orthogonal", 5.198e-3, 40.46e-3),
    ],
)
def test_the_papers_wiener_structures_fit_as_tabulated(name, variance, long_term):
    u, y = load("wiener").train.signals

    def terms(past, k):
        signals = {"u": u, "y": past}
        return [
            np.prod([signals[s][k - lag] for s, lag in term]) for term in wiener.STRUCTURES[name]
        ]

    regressors = np.array([terms(y, k) for k in range(2, 130)])
    weights = np.linalg.lstsq(regressors, y[2:])[0]
    free_run = y.copy()
    for k in range(2, 130):
        free_run[k] = weights @ terms(free_run, k)
    assert np.mean((regressors @ weights - y[2:]) ** 2) == pytest.approx(variance, rel=2e-4)
    assert np.mean((free_run - y)[2:] ** 2) == pytest.approx(long_term, rel=2e-4)
    assert variance == pytest.approx(wiener.PUBLISHED[name][0], rel=0.12)


def test_the_tray_model_reproduces_skogestads_column_a():
    # His 41 stages count the reboiler and the condenser, and stage 21 is the middle one.
    feed, reflux, boilup = np.array([[0.5], [2.70629], [3.20629]])
    x = column.profile(feed, reflux, boilup, trays=39, feed_tray=20, volatility=1.5)
    assert x[[0, -1], 0] == pytest.approx([0.99, 0.01], abs=1e-6)


@given(*(st.floats(*span) for span in (column.FEED_FRACTION, column.REFLUX_RATIO, column.DRAW)))
def test_every_tray_conserves_the_light_component(feed, ratio, draw):
    reflux, boilup = ratio * draw * feed, (ratio + 1) * draw * feed
    x = column.profile(*np.array([[feed], [reflux], [boilup]]))[:, 0]
    y = 1.6 * x / (1 + 0.6 * x)
    down = (reflux + (np.arange(50) >= 29)) * x
    gained = down[:-2] - down[1:-1] + boilup * (y[2:] - y[1:-1]) + feed * (np.arange(1, 49) == 29)
    assert np.abs(gained).max() < 1e-9


def test_the_steady_extruder_solves_each_cells_balances():
    for speed, feed, moisture, temperature, product in load("extruder").train.signals.T[:20]:
        residence, cooked = 0.2 / feed, 0.0
        rise = residence * 7 * (speed / 300) ** 1.4 * np.exp(-10 * (moisture - 0.22)) / 2
        for _ in range(3):
            temperature = brentq(
                lambda t, inlet, rise: inlet + rise * np.exp(-0.01 * (t - 120)) - t,
                0,
                400,
                args=(temperature, rise),
            )
            extent = residence * 0.1 * np.exp(25_000 * (1 / 393.15 - 1 / (temperature + 273.15)))
            cooked = (cooked + extent) / (1 + extent)
        assert product == pytest.approx(cooked, abs=1e-8)


def test_the_dynamic_extruder_rests_until_after_its_first_step():
    signals = load("extruder_dynamic").train.signals
    step = np.flatnonzero(np.diff(signals[:-1]).any(axis=0))[0] + 1
    rest = extruder.settle(signals[:-1, 0])[2, -1]
    assert signals[-1, : step + 1] == pytest.approx(rest, abs=1e-9)
    assert signals[-1, step + 2] != pytest.approx(rest, abs=1e-6)


def test_the_tanks_follow_their_differential_equations():
    def slopes(_, heights):
        link, area = 0.2 * np.sqrt(heights[0] - heights[1]), np.pi * (0.3 + 0.15 * heights[1]) ** 2
        return 0.28 - link, (link - 0.12 * np.sqrt(heights[1])) / area

    times, rest = 10.0 * np.arange(30), (0.2 / 0.12) ** 2
    exact = solve_ivp(slopes, (0, 300), [rest + 1, rest], t_eval=times, rtol=1e-9).y[1]
    assert level.respond([1.0] * 30) == pytest.approx(exact, abs=0.005)
