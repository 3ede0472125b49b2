"""The rates of other tools, for `speed` to set beside ours. Each needs its package installed."""

import random
import warnings
from importlib import import_module

import numpy as np

from benchmarks.timing import seconds
from workbench.arrays import Floats


def mggpy(inputs: Floats, output: Floats) -> float:
    """Ten-gene models fitted and scored in free run a second, counting those that it accepts."""
    warnings.simplefilter("ignore")
    random.seed(0)
    settings = {"evaluationType": "FreeRun", "nTerms": 10, "maxHeight": 2, "nDelays": 3}
    engine = import_module("mggp").MGGP(inputs[:, :1], output[:, None], **settings)
    drawn = engine.element.toolbox.population(120)
    sound = [model for model in drawn if np.isfinite(engine.evaluation(model)[0])]
    return len(sound) / seconds(lambda: list(map(engine.evaluation, sound)), 2)


def sysidentpy(inputs: Floats, output: Floats) -> float:
    """Rows simulated a second by a ten-term cubic model."""
    basis = import_module("sysidentpy.basis_function").Polynomial(degree=3)
    model = import_module("sysidentpy.model_structure_selection").FROLS(
        ylag=2,
        xlag=[[1, 2], [1, 2]],
        n_terms=10,
        order_selection=False,
        basis_function=basis,
        estimator=import_module("sysidentpy.parameter_estimation").LeastSquares(),
    )
    model.fit(X=inputs[:2000], y=output[:2000, None])
    return len(output) / seconds(lambda: model.predict(X=inputs, y=output[:2, None]), 2)


def fastcan(inputs: Floats, output: Floats) -> float:
    """Rows simulated a second by a ten-term cubic model."""
    head = inputs[:2000], output[:2000]
    model = import_module("fastcan.narx").make_narx(*head, 10, 2, 3, verbose=0).fit(*head)
    return len(output) / seconds(lambda: model.predict(inputs, y_init=output[:2]), 2)


def operon(inputs: Floats, output: Floats) -> float:
    """Nodes times rows a second, by its own evaluator on trees of + - * / that it grew."""
    engine = import_module("pyoperon")
    search = import_module("pyoperon.sklearn").SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable",
        optimizer_iterations=0,
        population_size=300,
        generations=5,
        n_threads=1,
        random_state=0,
    )
    trees = [each.Genotype for each in search.fit(inputs[:1000], output[:1000]).individuals_]
    table = engine.Dataset(np.asfortranarray(np.column_stack([inputs, output]), np.float32))
    rows = engine.Range(0, len(output))
    elapsed = seconds(lambda: [engine.Evaluate(tree, table, rows) for tree in trees])
    return float(sum(tree.Length for tree in trees) * len(output) / elapsed)
