"""A slow, plain NumPy twin of the simulator, and random equations to compare the two on."""

from random import Random

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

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
    """A one-line model's value on each row of one segment, before that row's measurement is used.

    The output before the start is `initial`, or else the first one measured in the warm-up. Each
    measurement takes the place of the model's value, which is all that a warm-up does if none is
    missing and there is no filter.
    """
    measured = table[model.output].to_numpy(float)[:warmup] if warmup else np.empty(0)
    if initial is None:
        initial = next(iter(measured[~np.isnan(measured)]), np.nan)
    terms = [_stepper(term, table, model.output) for term in model.terms]
    values, past = [], []
    with np.errstate(all="ignore"):
        for k in range(len(table)):
            values.append(sum(term(k, past, initial) for term in terms))
            past.append(values[k] if k >= len(measured) or np.isnan(measured[k]) else measured[k])
    return np.array(values)


def run_system(model, table, start, times=None):
    """Every signal of a system on one segment, from the `start` of each line that has a state.

    It reads the equations as they are written. SciPy integrates the differential ones between the
    rows, which are at `times` or else a period apart.
    """
    times = np.arange(len(table)) * (model.period or 1.0) if times is None else np.asarray(times)
    known = {name: table[name].to_numpy(float) for name in model.inputs}
    known |= {name: np.full(len(table), np.nan) for name in model.defined}
    functions = {each.name: each for each in model.functions}
    moving = [each for each in model.equations if each.kind == "differential"]

    def limited(equation, value):
        low, high = (end.value if end else None for end in (equation.low, equation.high))
        return value if low is None and high is None else np.clip(value, low, high)

    def value(node, k, t=None, states=None, arguments=None):
        """`node` at row k, or at the time t after it with these `states`."""
        if isinstance(node, Number):
            return node.value
        if isinstance(node, Signal):
            if arguments:
                return arguments[node.name]
            return states[node.name] if states and node.name in states else at(node, k, t, states)
        if node.name == "delay" and t is not None:
            row = np.searchsorted(times, t - node.args[1].value, "right") - 1
            return value(node.args[0], max(row, 0))
        if node.name == "delay":
            whole, share = divmod(node.args[1].value / (model.period or 1.0), 1)
            newer, older = (value(node.args[0], k - int(whole) - n) for n in (0, 1))
            return (1 - share) * newer + share * older
        if node.name in FILTERS:
            return column(node, table)[max(k, 0)]
        args = [value(arg, k, t, states, arguments) for arg in node.args]
        if function := functions.get(node.name):
            return value(
                function.body, k, arguments=dict(zip(function.arguments, args, strict=True))
            )
        return FUNCTIONS[node.name](*args)

    def right(equation, *when):
        return sum(value(term, *when) for term in equation.terms)

    def at(signal, k, t, states):
        k, equation = k - signal.lag, model.defined.get(signal.name)
        if equation is None:
            return known[signal.name][max(k, 0)]
        if equation.kind == "algebraic":
            return limited(equation, right(equation, k, t, states))
        if k < 0:
            return start[signal.name]
        if np.isnan(known[signal.name][k]):
            known[signal.name][k] = limited(equation, right(equation, k))
        return known[signal.name][k]

    def rates(t, x, k):
        states = {each.name: limited(each, v) for each, v in zip(moving, x, strict=True)}
        slopes = [right(each, k, t, states) for each in moving]
        held = [
            limited(e, v + 1e-9 * s) != v + 1e-9 * s and (v - states[e.name]) * s >= 0
            for e, v, s in zip(moving, x, slopes, strict=True)
        ]
        return np.where(held, 0.0, slopes)

    x = [start[each.name] for each in moving]
    for k in range(len(table)):
        if k and moving:
            span = times[k - 1], times[k]
            x = solve_ivp(rates, span, x, "LSODA", args=(k - 1,), rtol=1e-10, atol=1e-12).y[:, -1]
            x = [limited(each, v) for each, v in zip(moving, x, strict=True)]
        for each, state in zip(moving, x, strict=True):
            known[each.name][k] = state
        for name in model.defined:
            known[name][k] = at(Signal(name), k, None, None)
    return pd.DataFrame({name: known[name] for name in model.defined}, table.index)


def steps(rng, rows, low=0.0, high=1.0, longest=30):
    """Random levels, each held for a random number of rows."""
    return np.repeat(rng.uniform(low, high, rows), rng.integers(2, longest, rows))[:rows]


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


def random_tree(rng, depth, inputs=("u", "v"), output=None, dynamic=True, root=None, filters=True):
    """A tree over every operation, or with `root` on top, that is defined for all real signals."""
    names = [*FUNCTIONS, *FILTERS * (2 * dynamic * filters)]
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
    a, b = (random_tree(rng, depth - 1, inputs, output, dynamic, None, filters) for _ in range(2))
    positive = call("add", call("square", a), Number(rng.uniform(0.5, 2)))
    guarded = {
        "sqrt": (positive,),
        "log": (positive,),
        "exp": (call("sin", a),),
        "div": (b, positive),
        "pow": (positive, call("cos", b)),
    }
    return Call(name, guarded.get(name, (a, b) if name in BINARY else (a,)))


def random_model(seed, inputs=("u", "v"), output="y", dynamic=True, root=None, filters=True):
    """A model whose free run stays bounded, with the operation `root` in it if that is given."""
    rng = Random(seed)
    terms = [Number(rng.uniform(-1, 1))]
    for name in [root, *[None] * rng.randint(0, 2)]:
        gene = random_tree(rng, 3, inputs, output, dynamic, name, filters)
        if any(isinstance(each, Signal) and each.name == output for _, each in walk(gene)):
            gene = call("tanh", call("mul", Number(rng.uniform(0.1, 0.3)), gene))
        terms.append(call("mul", Number(rng.uniform(-0.5, 0.5)), gene))
    if dynamic and rng.random() < 0.6:
        terms.append(call("mul", Number(rng.uniform(0.1, 0.6)), Signal(output, rng.randint(1, 2))))
    return Model.of(output, tuple(terms), dynamic).checked()


def models(**options):
    """The strategy of `random_model`, for those that are not chaotic."""
    return st.integers(0, 2**32).map(lambda seed: random_model(seed, **options)).filter(_forgets)


def _forgets(model):
    """Whether a nudge dies away. In a chaotic model, rounding would decide every comparison."""
    table = random_table(60, names=(*model.inputs, model.output))
    return np.abs(run(model, table, 0, 0.7) - run(model, table, 0, 0.7 + 1e-9)).max() < 3e-9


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

    return st.recursive(
        signals | st.builds(Number, values, st.booleans(), st.just("")), branches, max_leaves=10
    )
