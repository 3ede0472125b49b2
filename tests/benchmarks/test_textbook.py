import numpy as np
import pytest
from scipy.integrate import solve_ivp

import workbench as wb
from benchmarks.scoring import error, gain_counts
from benchmarks.tasks import textbook_task
from benchmarks.textbook import PLANTS
from benchmarks.textbook.records import Conditions, open_loop, record

every_plant = pytest.mark.parametrize("plant", PLANTS.values(), ids=list(PLANTS))


def by_scipy(plant, start, u, times):
    def rates(_, x):
        return plant.rates(*x, *u)

    run = solve_ivp(rates, (0, times[-1]), start, "LSODA", times, rtol=1e-8, atol=1e-10)
    return np.array([plant.read(x) for x in run.y.T])


@every_plant
def test_a_step_across_the_whole_range_is_what_scipy_integrates(plant):
    low, high = plant.middle - plant.reach, plant.middle + plant.reach
    ours = open_loop(plant, np.tile(high, (220, 1)), low)
    times = np.arange(220) * plant.period - plant.delay
    acting = [high[0] - plant.play, *high[1:]]
    theirs = by_scipy(plant, plant.rest(low), acting, times[times > 0])
    assert (np.abs(ours[times > 0] - theirs) < 1e-3 * np.ptp(theirs, axis=0)).all()
    np.testing.assert_allclose(ours[times <= 0] - ours[0], 0, atol=1e-6)


def test_gains_are_those_of_the_closed_form():
    # At rest 0.04 pump = 0.05 √(level - 0.8), and both torques meet the two frictions.
    np.testing.assert_allclose(PLANTS["cascaded_tanks"].gains(np.array([3.0])), [[2 * 0.64 * 3]])
    shaft = PLANTS["flexible_shaft"]
    np.testing.assert_allclose(shaft.gains(shaft.middle), np.array([[1, -1], [1, -1]]) / 0.07)
    assert np.isnan(PLANTS["buffer_tank"].gains(np.array([30.0, 30.0]))).all()


def test_feedback_moves_the_drift_from_the_output_to_the_input():
    plant, drift = PLANTS["hair_dryer"], {"rows": 3000, "drift": 0.5, "authority": 1000.0}
    free, held = (
        record(plant, Conditions(**drift, feedback=closed), np.random.default_rng(0))[0].std()
        for closed in (False, True)
    )
    assert held["air"] < free["air"] / 2
    assert held["power"] > free["power"] * 2


@pytest.mark.parametrize(("gain", "close", "wrong"), [(1, 1, 0), (1.5, 0, 0), (-1, 0, 1)])
def test_only_the_plant_itself_scores_well(gain, close, wrong):
    task = textbook_task(PLANTS["series_rlc"], Conditions(rows=200))
    model = wb.Model.parse(
        f"hidden i\nd(i)/dt = ({gain}*source - voltage - 12*i)/0.02\nd(voltage)/dt = i/5e-6"
    )
    counts = gain_counts(model, task)
    assert (counts["gains"], counts["close"], counts["wrong sign"]) == (1, close, wrong)
    assert (error(model, task) < 0.05) == bool(close)
