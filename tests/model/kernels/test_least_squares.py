from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracle
from tests.model.kernels.test_interpreter import COLUMNS, records_of
from workbench import Model
from workbench.model.expression import nodes
from workbench.model.expression.nodes import Call, Number, Signal, call
from workbench.model.kernels import least_squares
from workbench.model.kernels.interpreter import run
from workbench.model.kernels.program import assemble, extended, parameters
from workbench.model.kernels.sensitivities import WHOLE_MODEL
from workbench.model.primitives import OPERATIONS

NO_SITES, STEP = np.empty((0, 2), np.int64), 1e-6


def holed_records(warmup):
    tables = [oracle.random_table(rows, rows) for rows in (300, 2, 40)]
    tables[0].loc[np.random.default_rng(1).random(300) < 0.2, "y"] = np.nan
    return records_of(tables, warmup)


def whitened(values, records, whitening):
    """The scored rows of `values` through 1 - whitening/q; a row after a hole stands alone."""
    scored = ~np.isnan(records.measured)
    for start, free, _ in records.segments:
        scored[start:free] = False
    follows = np.roll(scored, 1)
    follows[records.segments[:, 0]] = False
    alone = np.sqrt(1 - whitening**2) * values
    return np.where(follows, values - whitening * np.roll(values, 1), alone)[scored]


def assert_gram(found, columns, program, records, whitening):
    columns = [*columns, records.measured - run(program, records)]
    matrix = np.array([whitened(each, records, whitening) for each in columns])
    norms = np.linalg.norm(matrix, axis=1)
    scale = np.outer(*[norms + 1e-3 * norms.max()] * 2)
    np.testing.assert_allclose(found / scale, np.tril(matrix @ matrix.T) / scale, atol=1e-4)


def places(terms):
    """(term, path, node, whether it is a filter's constant) in the order of the program."""
    for number, term in enumerate(terms):
        found = dict(nodes.walk(term))
        for path, node in found.items():
            constant = bool(path) and path[-1] > 0 and found[path[:-1]].name in oracle.FILTERS
            yield number, path, node, constant


def assert_jacobian(model, records, whitening):
    program, constants = assemble(model.terms, COLUMNS), [p[3] for p in places(model.terms)]

    def moved(node, step):
        values = program.values.copy()
        values[node] = values[node] * np.exp(step) if constants[node] else values[node] + step
        return run(program._replace(values=values), records)

    free = parameters(program)
    columns = [(moved(node, STEP) - moved(node, -STEP)) / (2 * STEP) for node in free]
    found = least_squares.normal_equations(program, free, NO_SITES, records, whitening)
    assert_gram(found, columns, program, records, whitening)


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_has_the_slopes_of_finite_differences(name):
    for seed in range(4):
        assert_jacobian(oracle.random_model(seed, root=name), holed_records(5), 0.0)


@given(oracle.models(), st.sampled_from([0, 1, 9, 270]), st.sampled_from([0.0, 0.9]))
def test_jacobians_equal_finite_differences(model, warmup, whitening):
    assert_jacobian(model, holed_records(warmup), whitening)


@settings(max_examples=100)
@given(oracle.models(), st.integers(0, 999), st.booleans(), st.sampled_from([0.0, 0.9]))
def test_a_probe_has_the_column_of_the_weight_that_it_would_get(model, seed, scales, whitening):
    rng, records = Random(seed), holed_records(6)
    sites = [(i, place) for i, place in enumerate(places(model.terms)) if not place[3]]
    site, (term, path, node, _) = rng.choice(sites)
    probe = call("sin", Signal(rng.choice("uv"), rng.randint(0, 4)))
    if whole := seed % 4 == 0:
        site, scales, probe = WHOLE_MODEL, False, call("mul", probe, Signal("y", 4))

    def with_weight(weight):
        extra, terms = call("mul", Number(weight), probe), list(model.terms)
        if whole:
            return run(assemble([*terms, extra], COLUMNS), records)
        extra = call("mul", node, extra) if scales else extra
        terms[term] = nodes.replace(terms[term], path, Call("add", (node, extra)))
        return run(assemble(terms, COLUMNS), records)

    program = assemble(model.terms, COLUMNS)
    probing, where = extended(program, [assemble([probe], COLUMNS)]), np.array([[site, scales]])
    found = least_squares.normal_equations(
        probing, NO_SITES[:, 0].copy(), where, records, whitening
    )
    column = (with_weight(STEP) - with_weight(-STEP)) / (2 * STEP)
    assert_gram(found, [column], program, records, whitening)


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
    table["y"] = oracle.simulate(plant, table, 1)
    program = assemble(guess.terms, COLUMNS)
    values, loss, *_ = least_squares.fit(
        program, parameters(program), records_of([table], 1), 0.0, 50, 1e-12, np.inf, np.inf
    )
    assert loss < 1e-18
    np.testing.assert_allclose(values, assemble(plant.terms, COLUMNS).values, atol=1e-8)
