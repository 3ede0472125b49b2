from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from tests import oracle
from tests.model.kernels.test_interpreter import program_of, records_of, run
from tests.model.systems import SYSTEMS, inputs_for
from workbench import Model
from workbench.fitting import tuning
from workbench.fitting.disturbances import filter_row
from workbench.model import simulation, steady
from workbench.model.expression import nodes
from workbench.model.expression.nodes import Call, Number, Signal, call
from workbench.model.integration import Scheme
from workbench.model.kernels import least_squares
from workbench.model.kernels.least_squares import NO_BOUNDS, NO_SITES, Effort
from workbench.model.kernels.prior import seeds_of
from workbench.model.kernels.program import extended, parameters
from workbench.model.kernels.sensitivities import WHOLE_MODEL
from workbench.model.lowering import lower
from workbench.model.primitives import OPERATIONS
from workbench.model.system import Disturbance

STEP = 1e-6
WHITE, COLOURED = Disturbance(1.0), Disturbance(0.5, (1.2, -0.4), (0.6,))


def holed_records(warmup):
    tables = [oracle.random_table(rows, rows) for rows in (300, 2, 40)]
    tables[0].loc[
        (np.random.default_rng(1).random(300) < 0.2) & (tables[0].index >= warmup), "y"
    ] = np.nan
    return records_of(tables, warmup)


def whitened(columns, records, disturbance):
    """The scored rows of `columns`, [output, row, column], over their Cholesky factor."""
    response = disturbance.deviation * lfilter(
        [1, *disturbance.ma], [1, *np.negative(disturbance.ar)], np.eye(1, 999)[0]
    )
    covariance, result = np.correlate(response, response, "full")[998:], np.zeros(columns.shape)
    for j, measured in enumerate(records.measured):
        for _, free, stop in records.segments:
            rows = free + np.flatnonzero(~np.isnan(measured[free:stop]))
            result[j, rows] = np.linalg.solve(
                np.linalg.cholesky(covariance[abs(rows[:, None] - rows)]), columns[j, rows]
            )
    return result


def assert_columns(program, free, sites, records, disturbance, derivatives, seeded=True):
    """The whitened columns are the `derivatives`, the errors, and the derivatives by the start."""
    starts, outputs = steady.starts(program, records), len(records.measured)
    seeds = seeds_of(program, records.dense) if seeded else ()

    def from_seed(seed):
        return simulation.run(program, records, starts, np.tile(seed, (len(starts), 1, 1)))

    expected = [*derivatives, records.measured - simulation.run(program, records, starts)]
    expected += [(from_seed(STEP * seed) - from_seed(-STEP * seed)) / (2 * STEP) for seed in seeds]
    expected = whitened(np.stack(expected, axis=-1), records, disturbance)
    noise = np.array([filter_row(disturbance)] * outputs)
    found, (gram,) = (
        least_squares.fit(program, records, starts, noise, effort, free, NO_BOUNDS, sites)[-1]
        for effort in (Effort(seeding=seeded, columns=True), Effort(seeding=seeded, gram=True))
    )
    norms = np.linalg.norm(expected, axis=(0, 1))
    scales = norms + 1e-3 * norms.max()
    np.testing.assert_allclose(found / scales, expected / scales, atol=2e-5)
    if not len(seeds):
        np.testing.assert_allclose(
            gram,
            np.tril(np.einsum("jki,jkn->in", found, found)),
            rtol=1e-9,
            atol=1e-12 * norms.max() ** 2,
        )


def places(terms):
    """(term, path, node, whether it is a filter's constant) in the order of the program."""
    for number, term in enumerate(terms):
        found = dict(nodes.walk(term))
        for path, node in found.items():
            constant = bool(path) and path[-1] > 0 and found[path[:-1]].name in oracle.FILTERS
            yield number, path, node, constant


def assert_jacobian(program, records, disturbance):
    starts = steady.starts(program, records)

    def moved(node, step):
        values = program.values.copy()
        values[node] += step
        return simulation.run(program._replace(values=values), records, starts)

    free = parameters(program)
    columns = [(moved(node, STEP) - moved(node, -STEP)) / (2 * STEP) for node in free]
    assert_columns(program, free, NO_SITES, records, disturbance, columns)


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_has_the_slopes_of_finite_differences(name):
    for seed in range(4):
        assert_jacobian(
            program_of(oracle.random_model(seed, root=name).terms), holed_records(5), WHITE
        )


@given(
    oracle.models(),
    st.sampled_from([0, 1, 9, 270]),
    st.sampled_from([WHITE, COLOURED]),
    st.booleans(),
)
def test_jacobians_equal_finite_differences(model, warmup, disturbance, dense):
    assert_jacobian(
        program_of(model.terms), holed_records(warmup)._replace(dense=dense), disturbance
    )


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_jacobians_of_systems_equal_finite_differences(name):
    model, scheme = SYSTEMS[name].without_disturbances(), Scheme(2)
    table = inputs_for(model, 300)
    table.loc[[0, 270]] = 0.6  # at a limit, there would be no derivative by the start
    table = table.join(model.simulate(table) * 1.01)
    table.loc[table.index % 7 == 3, model.output] = np.nan
    signals = np.ascontiguousarray(table.to_numpy().T)
    records = simulation.warmed(signals, np.array([0, 270, 300]), 2, len(model.outputs))
    program = lower(model.numbered(), scheme=scheme).program()
    assert_jacobian(program, records._replace(dense=False), COLOURED)


def test_a_pole_does_not_move_a_start_that_is_away_from_rest():
    model = Model.parse("y[k] = 2*tanh(resonance(lowpass(u[k-1], 9) - 1, 30, 12))")
    table = oracle.random_table(60)
    table["y"] = (
        2 * np.tanh(oracle.filtered(oracle.filtered(np.r_[3, 3, table.u], 7) - 1, 25, 13))[1:-1]
    )
    fit = tuning.tune(program_of(model.terms), records_of([table], 1), 30)
    np.testing.assert_allclose(fit.values[fit.values > 1.5], [2, 7, 25, 13], rtol=1e-4)


@settings(max_examples=100)
@given(oracle.models(), st.integers(0, 999), st.booleans(), st.sampled_from([WHITE, COLOURED]))
def test_a_probe_has_the_column_of_the_weight_that_it_would_get(model, seed, scales, disturbance):
    rng, records = Random(seed), holed_records(6)
    sites = [(i, place) for i, place in enumerate(places(model.terms)) if not place[3]]
    site, (term, path, node, _) = rng.choice(sites)
    probe = call("sin", Signal(rng.choice("uv"), rng.randint(0, 4)))
    if whole := seed % 4 == 0:
        filtered = call("lowpass", probe, Number(3.0))
        site, scales, probe = WHOLE_MODEL, False, call("mul", filtered, Signal("y", 4))

    def with_weight(weight):
        extra, terms = call("mul", Number(weight), probe), list(model.terms)
        if whole:
            return run(program_of([*terms, extra]), records)
        extra = call("mul", node, extra) if scales else extra
        terms[term] = nodes.replace(terms[term], path, Call("add", (node, extra)))
        return run(program_of(terms), records)

    probing, where = (
        extended(program_of(model.terms), [program_of([probe])]),
        np.array([[site, scales]]),
    )
    column = (with_weight(STEP) - with_weight(-STEP))[None] / (2 * STEP)
    assert_columns(probing, NO_SITES[:, 0].copy(), where, records, disturbance, [column], False)


def test_explained_is_the_share_of_the_loss_that_least_squares_would_remove():
    matrix = np.random.default_rng(0).normal(size=(50, 6))
    matrix[:, 0], matrix[:, 4] = 1.0, matrix[:, 1] - matrix[:, 2]
    errors = matrix[:, -1]

    def loss(columns):
        return np.sum(
            (errors - matrix[:, columns] @ np.linalg.lstsq(matrix[:, columns], errors)[0]) ** 2
        )

    expected = [(loss([0, 1, 2]) - loss([0, 1, 2, new])) / (errors @ errors) for new in (3, 4)]
    found = least_squares.explained(np.tril(matrix.T @ matrix), 3)
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_fitting_finds_the_numbers_of_a_noise_free_plant():
    plant = Model.parse("y[k] = 0.1 + 0.6*y[k-1] + 2*tanh(0.7*u[k-1]) + 0.5*lowpass(v[k], 8)")
    guess = Model.parse("y[k] = 0.0 + 0.5*y[k-1] + 1*tanh(1.0*u[k-1]) + 0.3*lowpass(v[k], 5)")
    table = 3 * (oracle.random_table(400) - 1)
    table["y"] = oracle.run(plant, table, 0, 0.3)
    fit = tuning.tune(program_of(guess.terms), records_of([table], 1), 50, tolerance=1e-12)
    assert fit.loss < 1e-18
    np.testing.assert_allclose(fit.values, program_of(plant.terms).values, atol=1e-8)
