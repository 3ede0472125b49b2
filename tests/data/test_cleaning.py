import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from tests.data.logs import SEEDS, log, respond, timed
from workbench.data import Dataset
from workbench.fitting.problem import Problem

CODES = [-9999, 9999, 32767, -32768, 65535, -999.25, 9.9e37, -200, 850, 99999.9]


def left_out(table, **options):
    """The labels of the rows that lost their input or their output."""
    data = Dataset(table, "u", "y", **options)
    return table.index.difference(data.frame.dropna().index).tolist()


@given(SEEDS, st.sampled_from(CODES), st.sampled_from("uy"), st.sampled_from([1, 3, 8, 40, 300]))
def test_exactly_a_run_of_sentinels_is_left_out_and_counted(seed, code, name, count):
    table, rows = log(seed), list(range(200, 200 + count))
    table.loc[rows, name] = code
    assert left_out(table) == rows
    assert f"so {count} row" in Dataset(table, "u", "y").notes[0]


@given(SEEDS, st.sampled_from("uy"), st.sampled_from([1, 10]))
def test_spikes_of_any_size_and_sign_are_left_out(seed, name, hold):
    table, rng = log(seed, hold=hold), np.random.default_rng(seed)
    rows = [100, 101, 102, 350, 600, 601, 870]
    table.loc[rows, name] += rng.choice([-1, 1], 7) * 10 ** rng.uniform(0.8, 3, 7)
    assert left_out(table) == rows


@given(SEEDS)
def test_a_short_leap_of_a_smooth_output_is_left_out_even_within_its_range(seed):
    table = log(seed, hold=50)
    table.loc[420:423, "y"] += 0.7 * np.sign(0.7 - table.loc[420, "y"])
    assert left_out(table) == [420, 421, 422, 423]


def test_no_lag_crosses_a_bad_input_and_the_clock_keeps_to_its_rows():
    table = timed(log())
    table.loc[[300, 301], "u"] = -9999
    data = Dataset(table, output="y")
    assert data.bounds.tolist() == [0, 300, 998]
    pd.testing.assert_frame_equal(data.frame, table.drop([300, 301])[["Time", "u", "y"]])


def test_every_tag_dropping_to_zero_at_once_is_no_move_of_the_plant():
    table = log() + 300
    table.loc[500:502] = 0.0
    assert left_out(table) == [500, 501, 502]


@given(SEEDS, st.sampled_from([-200, 9]), st.sampled_from([0, 20]))
def test_one_input_s_fault_is_not_taken_for_the_answer_to_another_s(seed, bad, later):
    table = log(seed).assign(v=log(seed + 1, hold=7)["u"])
    table["y"] += log(seed + 1, hold=7)["y"]
    table.loc[300:303, "u"] = table.loc[300 + later : 303 + later, "v"] = bad
    assert Dataset(table, ["u", "v"], "y").signals[:2].round().tolist() == [
        table[name][(table[["u", "v"]] != bad).all(axis=1)].round().tolist() for name in "uv"
    ]


@given(SEEDS, st.sampled_from([40, 300]), st.sampled_from([2, 5]))
def test_a_stuck_output_is_left_out(seed, count, digits):
    table = log(seed).round(digits)
    start = (table["y"][300:400] - 0.6).abs().idxmin()
    table.loc[start : start + count, "y"] = table.loc[start, "y"]
    found = set(left_out(table))
    assert set(range(start, start + count + 1)) <= found or (count, digits) == (40, 2)
    assert found <= set(range(start - 3, start + count + 4))


@given(SEEDS)
def test_an_output_stuck_at_its_peak_is_told_from_saturation_by_the_inputs(seed):
    table = log(seed)
    start = table["y"][:600].idxmax()
    table.loc[start : start + 300, "y"] = table["y"].max()
    assert set(range(start, start + 301)) == set(left_out(table))


@given(SEEDS)
def test_a_stuck_input_is_told_from_one_that_is_truly_held(seed):
    table, rng = log(seed), np.random.default_rng(seed)
    table["u"] += rng.normal(0, 0.003, 1000)
    table.loc[400:600, "u"] = 0.5
    assert left_out(table) == list(range(400, 601))
    assert left_out(table.assign(y=respond(table["u"].to_numpy(), rng))) == []


def test_a_link_that_freezes_every_tag_is_left_out():
    table = log(hold=1)
    table.loc[400:500] = [0.3, 0.9]
    assert len(Dataset(table, "u", "y")) == 899


def found_share(spoil, **options):
    """The share of 40 logs in which `spoil` has its rows left out, and hardly any other."""
    found = []
    for seed in range(40):
        table = log(seed, **options)
        rows = set(spoil(table, np.random.default_rng(seed)))
        lost = set(left_out(table))
        assert len(lost - rows) <= 2
        found.append(len(rows & lost) / len(rows))
    return np.mean(found)


@pytest.mark.parametrize("hold", [1, 50])
def test_a_short_stick_of_a_noisy_output_is_left_out_even_at_steady_state(hold):
    def stick(table, rng):
        start = rng.integers(100, 900)
        table.loc[start : start + 14, "y"] = table.loc[start, "y"]
        return range(start, start + 15)

    assert found_share(stick, hold=hold) > 0.9


@pytest.mark.parametrize("name", "uy")
@pytest.mark.parametrize("count", [1, 20])
def test_a_dropout_to_zero_is_left_out_though_zero_is_near_the_range(name, count):
    def drop(table, rng):
        table[name] += rng.normal(1, 0.003, len(table))
        start = rng.integers(100, 900)
        table.loc[start : start + count - 1, name] = 0
        return range(start, start + count)

    assert found_share(drop) > 0.85


@given(SEEDS, st.sampled_from([1, 5, 40]), st.sampled_from([0, 0.8]))
def test_a_trip_to_zero_that_the_plant_answers_stays(seed, count, pole):
    u = 1 + log(seed)["u"].to_numpy() + np.random.default_rng(seed).normal(0, 0.003, 1000)
    u[400 : 400 + count] = 0
    assert left_out(pd.DataFrame({"u": u, "y": lagged(u, pole)})) == []


@pytest.mark.parametrize(("hold", "count"), [(1, 1), (10, 1), (10, 40), (50, 40)])
def test_lone_spikes_are_left_out_however_many_and_whatever_the_input_did(hold, count):
    def spike(table, rng):
        rows = rng.choice(np.arange(5, 995, 4), count, replace=False)
        table.loc[rows, "y"] += rng.choice([-1, 1], count) * rng.uniform(1.5, 2.5, count)
        return rows

    assert found_share(spike, hold=hold) > 0.9


@given(SEEDS)
def test_a_stepped_input_may_spend_most_rows_at_its_two_stops(seed):
    u = np.repeat([1, 0, 0.37, 1, 0, 0.38, 1, 0, 0.4, 0], 100)
    assert left_out(pd.DataFrame({"u": u, "y": respond(u, np.random.default_rng(seed))})) == []


@given(SEEDS)
def test_an_output_may_answer_a_move_from_before_the_first_row(seed):
    rng = np.random.default_rng(seed)
    u = np.r_[np.zeros(3), np.ones(8), np.repeat(np.arange(20) % 2, 50)]
    table = pd.DataFrame({"u": u[3:], "y": u[:-3] + rng.normal(0, 0.01, len(u) - 3)})
    assert left_out(table) == []


@pytest.mark.parametrize("rows", [40, 60, 200])
@pytest.mark.parametrize("pole", [0.5, 0.9])
def test_a_true_pulse_in_a_short_record_stays(rows, pole):
    spoilt = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        u = log(seed, rows, 5)["u"].to_numpy() * (seed % 2)
        start = rng.integers(5, rows - 15)
        u[start : start + rng.choice([1, 3, 5])] += rng.choice([-5, 2, 20])
        y = lagged(u, pole, 2) + rng.normal(0, 0.01, rows)
        spoilt += bool(left_out(pd.DataFrame({"u": u, "y": y})))
    assert spoilt <= 1


def pulses(rng, noise):
    return 20.0 * (np.arange(1000) % 170 == 50) + rng.normal(0, noise, 1000)


SOUND_INPUTS = {
    "steps": lambda rng: np.repeat(rng.uniform(0, 1, 10), 100),
    "one large step": lambda rng: 50.0 * (np.arange(1000) > 980) + rng.normal(0, 0.01, 1000),
    "two levels": lambda rng: np.repeat(rng.choice([0.0, 999], 100), 10),
    "pulses": lambda rng: pulses(rng, 0),
    "measured pulses": lambda rng: pulses(rng, 0.01),
    "saturated": lambda rng: np.repeat(rng.uniform(-1, 2, 20), 50).clip(0, 1),
    "slow sine": lambda rng: np.sin(np.arange(1000) / 40).clip(-0.5, 0.8),
    "long tails": lambda rng: rng.lognormal(size=1000),
    "rest": lambda rng: np.where(np.arange(1000) < 600, rng.uniform(0, 1, 1000), 0.5),
}
SOUND_SENSORS = {
    "plain": lambda y: y,
    "rounded": lambda y: y.round(5),
    "quantised": lambda y: np.round(12 * y / np.ptp(y)),
    "saturated": lambda y: y.clip(np.quantile(y, 0.1) - 1e-3, np.quantile(y, 0.8) + 1e-3),
}


@pytest.mark.parametrize("kind", SOUND_INPUTS)
@given(SEEDS, st.sampled_from(list(SOUND_SENSORS)), st.sampled_from([0, 0.01]))
def test_a_saturated_quantised_stepped_or_pulsed_signal_stays(kind, seed, sensor, noise):
    u = SOUND_INPUTS[kind](rng := np.random.default_rng(seed))
    blind = sensor == "saturated" and kind in ("measured pulses", "long tails")
    y = SOUND_SENSORS["plain" if blind else sensor](respond(u, rng, noise))
    assert left_out(pd.DataFrame({"u": u, "y": y})) == []


def lagged(u, pole, delay=1):
    return u[0] + lfilter([0] * delay + [1 - pole], [1, -pole], u - u[0])


def wandering(rng, rows=1000):
    return lfilter([0.44], [1, -0.9], rng.normal(size=rows))


@pytest.mark.parametrize(
    "plant",
    [
        lambda u: lagged(np.exp(2 * u), 0.3),
        lambda u: lagged(10 * (u > 2) + 0.3 * u, 0),
        lambda u: np.arcsinh(300 * lagged(u - 2, 0.3)),
    ],
    ids=["exponential", "threshold", "titration"],
)
def test_the_peaks_of_a_sharply_bent_plant_stay(plant):
    spoilt = 0
    for rng in map(np.random.default_rng, range(20)):
        u = wandering(rng)
        spoilt += bool(left_out(pd.DataFrame({"u": u, "y": plant(u) + rng.normal(0, 0.01, 1000)})))
    assert spoilt <= 1


@given(SEEDS, st.sampled_from([(0.95, 4), (0, 45)]), st.sampled_from([120, 1000]))
def test_a_pulse_stays_though_its_answer_is_slow_or_late(seed, plant, rows):
    rng = np.random.default_rng(seed)
    u = rng.normal(50, 0.1, rows)
    u[30:35] += 20
    y = lagged(lagged(u, *plant), 0.95) + rng.normal(0, 0.05, rows)
    assert left_out(pd.DataFrame({"u": u, "y": y})) == []


@given(SEEDS)
def test_a_pulse_stays_though_another_input_moves_the_output_more(seed):
    table, rng = log(seed), np.random.default_rng(seed)
    table["v"] = rng.normal(5, 0.02, 1000)
    table.loc[300:303, "v"] += 3
    table["y"] = lagged((table["u"] + 0.1 * table["v"]).to_numpy(), 0.8) + rng.normal(
        0, 0.005, 1000
    )
    assert len(Dataset(table, ["u", "v"], "y")) == 1000


@given(SEEDS, st.sampled_from([-100, 999]))
def test_an_input_that_truly_steps_to_a_code_stays(seed, level):
    u = 100 * log(seed)["u"].to_numpy()
    u[300:330] = level
    y = lagged(u, 0.8) + np.random.default_rng(seed).normal(0, 0.1, 1000)
    assert left_out(pd.DataFrame({"u": u, "y": y})) == []


@given(SEEDS, st.sampled_from([0, -1, 850]), st.sampled_from([60, 200]))
def test_an_input_that_reads_one_far_number_while_the_plant_goes_on_is_left_out(seed, dead, count):
    table = log(seed) * 40 + 300
    table.loc[400 : 399 + count, "u"] = dead
    assert left_out(table) == list(range(400, 400 + count))


@given(SEEDS)
def test_an_output_without_noise_may_rest_for_long(seed):
    rng = np.random.default_rng(seed)
    steps, held, slow = (
        log(seed, hold=100)["u"].to_numpy(),
        rng.uniform(-1, 1, 1000),
        wandering(rng),
    )
    held[300:600] = 0.1
    slow[300:400] = rng.uniform(-0.5, 0.5, 100)
    for u, y in [
        (steps, lagged(steps, 0.5)),
        (held, np.roll(held, 1) ** 2 + np.roll(held, 2)),
        (slow, np.roll(slow - slow.clip(-0.7, 0.7), 1)),
    ]:
        assert left_out(pd.DataFrame({"u": u, "y": y})) == []


@given(SEEDS)
def test_runs_that_start_at_rest_and_wait_out_a_dead_time_are_not_stuck(seed):
    runs = [log(seed + run, 200, 5, noise=0) for run in range(3)]
    runs = [run.assign(y=run["y"].shift(35).bfill()) for run in runs]
    assert not np.isnan(Dataset(runs, "u", "y").signals).any()


def test_steady_states_lose_their_codes_but_not_their_wide_ranges():
    table = pd.DataFrame({"u": np.tile([0.1, 1, 10, 100], 25)})
    table["y"] = table["u"] ** 2 + np.random.default_rng(0).normal(size=100)
    table.loc[7, "u"] = -9999
    assert left_out(table, dynamic=False) == [7]


def test_codes_are_left_out_before_resampling_can_blur_them():
    table = timed(log())
    table.loc[301, ["u", "y"]] = -9999
    data = Dataset(table, output="y", resample="2min")
    np.testing.assert_array_equal(data.signals[:, 150], table.loc[300, ["u", "y"]])
    assert "'u' holds a code" in data.notes[0]
    assert Dataset(table, output="y", resample="2min", trust=True).signals.min() < -4000


def test_the_first_part_of_a_split_owes_nothing_to_the_rest():
    table = log()
    table.loc[100, "y"] = 12
    wider = table.assign(y=table["y"].mask(table.index >= 700, np.linspace(-12, 12, 1000)))
    wider.loc[900:950, "u"] = -9999
    first, other = (Dataset(each, "u", "y").split(0.7)[0] for each in (table, wider))
    pd.testing.assert_frame_equal(first.frame, other.frame)
    assert (first.notes, np.isnan(first.signals[1, 100])) == (other.notes, True)


@pytest.mark.parametrize(
    ("trust", "rows"),
    [
        (True, []),
        ("y", [600]),
        (["u", "y"], []),
        (("2024-03-13 09:00", None), [300]),
        (["u", ("2024-03-13 04:00", "2024-03-13 06:00")], []),
    ],
)
def test_the_user_can_overrule_by_name_and_by_time(trust, rows):
    table = timed(log())
    table.loc[300, "y"] = table.loc[600, "u"] = -9999
    assert left_out(table, trust=trust) == rows


@pytest.mark.parametrize(
    ("trust", "rows"), [(False, [200, 600]), ("u", [200, 600]), ("y", []), ((590, 610), [200])]
)
def test_trust_also_overrules_the_outliers_that_a_fit_would_leave_out(trust, rows):
    table = log(hold=1, noise=0).assign(y=lambda t: t["u"].shift(1).bfill(), v=log(1)["y"])
    table.loc[[200, 600], "y"] += 0.9
    table.loc[100, "u"] = np.nan
    whole = Dataset(table, "u", ["v", "y"], trust=trust)
    saved = Dataset.from_dict(whole.to_dict())
    for data in (whole, whole.split(0.8)[0], saved, saved.split(0.1)[1]):
        assert data.frame.index[Problem(data.only("y")).outliers].tolist() == rows


@pytest.mark.parametrize(
    ("table", "early", "late"),
    [
        (log(), (10, 19), (None, 899)),
        (log().assign(**{"t (min)": np.arange(1000) / 2}), (5, 9.5), (0, "449.5")),
        (timed(log()), ("2024-03-13 00:10", "2024-03-13 00:19"), (None, "2024-03-13 14:59")),
        (
            timed(log(), tz="CET"),
            ("2024-03-13 00:10", "2024-03-12 23:19Z"),
            ("", "2024-03-13 14:59"),
        ),
    ],
)
def test_ranges_of_time_can_be_kept_and_excluded(table, early, late):
    assert left_out(table, exclude=[early], keep=late) == [*range(10, 20), *range(900, 1000)]
    assert Dataset(table, "u", "y", exclude=early).bounds.tolist() == [0, 10, 990]


@pytest.mark.parametrize(
    "options",
    [{"exclude": ("noon", "night")}, {"keep": (1, 2)}, {"keep": "2024"}, {"trust": "z"}],
)
def test_a_range_or_name_that_does_not_fit_the_data_is_refused(options):
    with pytest.raises(ValueError, match=r"is no range|trust= names 'z'"):
        Dataset(timed(log()), "u", "y", **options)


@given(SEEDS)
def test_a_shutdown_is_pointed_out_and_stays(seed):
    rng = np.random.default_rng(seed)
    u = 2 + log(seed)["u"].to_numpy()
    assert Dataset(pd.DataFrame({"u": u, "y": respond(u, rng)}), "u", "y").notes == []
    u[400:550] = 0
    (note,) = Dataset(pd.DataFrame({"u": u, "y": respond(u, rng)}), "u", "y").notes
    assert "shut down on 150 rows, where 'u' is near zero, first from row 400 to row 549" in note
