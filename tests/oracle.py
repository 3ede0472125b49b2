"""A slow, plain NumPy twin of the simulator, and random equations to compare the two on."""

from random import Random

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from workbench import Model
from workbench.model.expression.nodes import Call, Number, Signal, call, walk

UNARY = {
    "neg": np.negative,
    "square": np.square,
    "cube": lambda a: a**3,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "ramp": lambda a: (a + np.hypot(a, 1.0)) / 2,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
}
FUNCTIONS = UNARY | BINARY
FILTERS = ("lowpass", "resonance")


def filtered(x, tau, period=None):
    """`x` through a filter of unit gain that starts at rest."""
    radius = np.exp(-1 / tau)
    a1, a2 = (
        (radius, 0) if period is None else (2 * radius * np.cos(2 * np.pi / period), -(radius**2))
    )
    z = [x[0], x[0]]
    for value in x:
        z.append((1 - a1 - a2) * value + a1 * z[-1] + a2 * z[-2])
    return np.array(z[2:])


def column(node, table):
    """`node` on every row of one segment, with every signal read from `table`."""
    if isinstance(node, Number):
        return np.full(len(table), node.value)
    if isinstance(node, Signal):
        return table[node.name].to_numpy(float)[np.maximum(np.arange(len(table)) - node.lag, 0)]
    with np.errstate(all="ignore"):
        if node.name in FILTERS:
            return filtered(column(node.args[0], table), *(arg.value for arg in node.args[1:]))
        return FUNCTIONS[node.name](*(column(arg, table) for arg in node.args))


def _stepper(node, table, output):
    """A function of (k, the outputs so far, the output before the start) that gives `node`."""
    if not any(isinstance(each, Signal) and each.name == output for _, each in walk(node)):
        values = column(node, table)
        return lambda k, past, initial: values[k]
    if isinstance(node, Signal):
        return lambda k, past, initial: past[k - node.lag] if k >= node.lag else initial
    args = [_stepper(arg, table, output) for arg in node.args]
    return lambda *now: FUNCTIONS[node.name](*(arg(*now) for arg in args))


def run(model, table, warmup, initial=None):
    """The model's value on each row of one segment, before that row's measurement is fed back.

    The output before the start is `initial`, or else the first one measured in the warm-up. A model
    with filters carries an offset: the running mean of the warm-up's one-step errors, which decays
    like the slowest filter.
    """
    measured = table[model.output].to_numpy(float)[:warmup] if warmup else np.empty(0)
    if initial is None:
        initial = next(iter(measured[~np.isnan(measured)]), np.nan)
    calls = [node for term in model.terms for _, node in walk(term) if isinstance(node, Call)]
    decay = max((np.exp(-1 / c.args[1].value) for c in calls if c.name in FILTERS), default=0.0)
    terms = [_stepper(term, table, model.output) for term in model.terms]
    values, past, offset, seen = [], [], 0.0, 0
    with np.errstate(all="ignore"):
        for k in range(len(table)):
            values.append(sum(term(k, past, initial) for term in terms) + offset)
            past.append(values[k])
            if k < len(measured) and not np.isnan(measured[k]):
                seen += 1
                offset += (measured[k] - values[k]) / seen if decay else 0.0
                past[k] = measured[k]
            offset *= decay
    return np.array(values)


def simulate(model, table, warmup, initial=None):
    """`run`, with the measured rows of the warm-up as measured."""
    values = run(model, table, warmup, initial)
    if warmup:
        measured = table[model.output].to_numpy(float)[:warmup]
        values[:warmup] = np.where(np.isnan(measured), values[:warmup], measured)
    return values


def random_table(rows, seed=0, names=("u", "v", "y")):
    """Unrelated random columns between 0.5 and 1.5."""
    values = np.random.default_rng(seed).uniform(0.5, 1.5, (rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


def random_tree(rng, depth, inputs=("u", "v"), output=None, dynamic=True, root=None):
    """A tree over every operation, or with `root` on top, that is defined for all real signals."""
    names = [*FUNCTIONS, *FILTERS * (2 * dynamic)]
    if root is None and (depth <= 0 or rng.random() < 0.15):
        if rng.random() < 0.2:
            return Number(rng.uniform(-2, 2))
        if output and dynamic and rng.random() < 0.4:
            return Signal(output, rng.randint(1, 3))
        return Signal(rng.choice(inputs), rng.choice([0, 1, 2, 7]) * dynamic)
    name = root or rng.choice(names)
    if name in FILTERS:
        constants = [rng.uniform(0.5, 30), rng.uniform(4, 40)][: 1 + (name == "resonance")]
        return call(name, random_tree(rng, depth - 1, inputs), *map(Number, constants))
    a, b = (random_tree(rng, depth - 1, inputs, output, dynamic) for _ in range(2))
    positive = call("add", call("square", a), Number(rng.uniform(0.5, 2)))
    guarded = {
        "sqrt": (positive,),
        "log": (positive,),
        "exp": (call("sin", a),),
        "div": (b, positive),
        "pow": (positive, call("cos", b)),
    }
    return Call(name, guarded.get(name, (a, b) if name in BINARY else (a,)))


def random_model(seed, inputs=("u", "v"), output="y", dynamic=True, root=None):
    """A model whose free run stays bounded, with the operation `root` in it if that is given."""
    rng = Random(seed)
    terms = [Number(rng.uniform(-1, 1))]
    for name in [root, *[None] * rng.randint(0, 2)]:
        gene = random_tree(rng, 3, inputs, output, dynamic, name)
        if any(isinstance(each, Signal) and each.name == output for _, each in walk(gene)):
            gene = call("tanh", call("mul", Number(rng.uniform(0.1, 0.3)), gene))
        terms.append(call("mul", Number(rng.uniform(-0.5, 0.5)), gene))
    if dynamic and rng.random() < 0.6:
        terms.append(call("mul", Number(rng.uniform(0.1, 0.6)), Signal(output, rng.randint(1, 2))))
    return Model.of(output, tuple(terms), dynamic).checked()


def models(**options):
    """The strategy of `random_model`."""
    return st.integers(0, 2**32).map(lambda seed: random_model(seed, **options))


def trees(names=("u", "v")):
    """The strategy of any tree at all over the inputs `names`; it may be undefined on some rows."""
    values = st.sampled_from([0.0, 1.0, -1.0, 2.0, 3.0, -2.0, 0.5]) | st.integers(-3000, 3000).map(
        lambda n: n / 997
    )
    signals = st.builds(Signal, st.sampled_from(names), st.integers(0, 1))
    times = st.sampled_from([Number(3.0), Number(7.5)])

    def branches(below):
        return st.one_of(
            st.builds(call, st.sampled_from(["add", "sub", "mul", "div"]), below, below),
            st.builds(call, st.sampled_from(list(BINARY)), below, below),
            st.builds(call, st.sampled_from(["neg", "square", "cube", "abs", "sqrt"]), below),
            st.builds(call, st.sampled_from(list(UNARY)), below),
            st.builds(call, st.just("lowpass"), below, times),
            st.builds(call, st.just("resonance"), below, times, times),
        )

    return st.recursive(signals | st.builds(Number, values, st.booleans()), branches, max_leaves=10)
