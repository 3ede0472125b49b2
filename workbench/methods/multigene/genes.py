"""Random genes whose numbers suit the scale of the data, in the user's own units."""

import math
from collections.abc import Collection
from functools import lru_cache
from itertools import accumulate
from random import Random

import numpy as np

from workbench.arrays import Floats
from workbench.expression.nodes import ONE, Call, Node, Number, Signal, call, signals
from workbench.expression.simplifying import simplify
from workbench.fitting.problem import Problem
from workbench.kernels.program import Program
from workbench.primitives import FILTERS

_LIBRARY = 4096

# How often each primitive is drawn to bend a signal. Any other that the user allows has weight 1.
_BENDS = {"tanh": 4, "ramp": 4, "square": 2, "div": 2, "sqrt": 1.5, "log": 3, "exp": 0.5}


def scaled(weight: float, node: Node) -> Node:
    """weight * node, with a weight that fitting tunes."""
    return Call("mul", (Number(weight), node))


def shifted(node: Node, amount: float) -> Node:
    """node + amount, with an amount that fitting tunes."""
    return Call("add", (node, Number(amount)))


def moments(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation, which is 1 where it would be of no use as a scale."""
    mean = float(values.sum()) / len(values)
    centred = values - mean
    deviation = math.sqrt(np.einsum("i,i", centred, centred) / len(values))
    return (mean, deviation) if 1e-12 * abs(mean) < deviation < math.inf else (0.0, 1.0)


class Genes:
    """Draws signals, filters and nonlinearities for one problem."""

    def __init__(self, problem: Problem, primitives: Collection[str], seed: int) -> None:
        data, columns = problem.data, problem.sample.signals
        self.problem, self.output, self.primitives, self._seed = (
            problem,
            data.output,
            primitives,
            seed,
        )
        self.inputs = [name for name, row in zip(data.inputs, columns, strict=False) if np.ptp(row)]
        self.filters = [name for name in FILTERS if name in primitives and data.dynamic]
        self._columns = dict(zip((*data.inputs, data.output), columns, strict=True))
        self._moments = {name: moments(values) for name, values in self._columns.items()}
        # A dynamic signal may yet reach zero, which would end the whole run.
        self._positive = (
            {name for name, row in zip(data.inputs, data.signals, strict=False) if row.min() > 0}
            if not data.dynamic
            else set()
        )
        evidence = np.maximum(problem.evidence - 2.0, 0.02) ** 2
        self._evidence = {
            name: list(accumulate(evidence[problem.columns[name]])) for name in self.inputs
        }
        self._bends = [name for name in primitives if name not in FILTERS and name != "mul"]
        self._bend_weights = list(accumulate(_BENDS.get(name, 1) for name in self._bends))
        self._longest = max(float(np.diff(problem.sample.segments[:, ::2]).max()) / 4, 2.0)
        self.library = lru_cache(_LIBRARY)(self._library_gene)
        self.compiled = lru_cache(4 * _LIBRARY)(self._compiled)

    def column(self, node: Node) -> Floats:
        """The values that `node` takes on the data."""
        return self._columns[node.name] if type(node) is Signal else self.problem.column(node)

    def moments(self, node: Node) -> tuple[float, float]:
        """The mean and standard deviation of `node` on the data."""
        return self._moments[node.name] if type(node) is Signal else moments(self.column(node))

    def feeds_back(self, node: Node) -> bool:
        """Whether `node` reads the model's own output."""
        return any(signal.name == self.output for signal in signals(node))

    def lagged(self, name: str, lag: int) -> Signal:
        """The signal at the allowed lag nearest to `lag`."""
        first = 1 if name == self.output else self.problem.first_lag
        return Signal(name, min(max(lag, first), self.problem.max_lag))

    def signal(self, rng: Random, feedback: bool = True) -> Signal:
        """A signal, mostly at a short lag or at one that the data point to."""
        last, chance = self.problem.max_lag, rng.random()
        if not self.inputs or (feedback and last and rng.random() < 0.35):
            lag = 1 + int(rng.expovariate(0.8)) if chance < 0.9 else rng.randint(1, last)
            return self.lagged(self.output, lag)
        name = rng.choice(self.inputs)
        if chance < 0.45:
            return self.lagged(name, self.problem.first_lag + int(rng.expovariate(0.45)))
        if chance < 0.8:
            return self.lagged(
                name, rng.choices(range(last + 1), cum_weights=self._evidence[name])[0]
            )
        return self.lagged(name, rng.randint(0, last))

    def filtered(self, node: Node, rng: Random) -> Node:
        """`node` through a random filter, if one may take it."""
        if not self.filters or self.feeds_back(node):
            return node
        name = self.filters[0] if rng.random() < 0.75 else rng.choice(self.filters)
        tau = 0.7 * (self._longest / 0.7) ** rng.random()
        if FILTERS[name].arity == 2:
            return call(name, node, Number(tau))
        tau = math.sqrt(2.0 * tau)
        return call(name, node, Number(tau), Number(3.0 + tau * 20.0 ** rng.random()))

    def source(self, rng: Random, feedback: bool = True) -> Node:
        """A signal, sometimes filtered."""
        signal = self.signal(rng, feedback)
        return self.filtered(signal, rng) if rng.random() < 0.3 else signal

    def centred(self, node: Node, rng: Random) -> Node:
        """`node` less its mean, the more likely the further that is from zero."""
        mean, deviation = self.moments(node)
        return shifted(node, -mean) if rng.random() < abs(mean) / deviation / 4 else node

    def bent(self, node: Node, rng: Random) -> Node:
        """A nonlinear function of `node`, with its bend where `node` has values."""
        if not self._bends:
            return node
        name = rng.choices(self._bends, cum_weights=self._bend_weights)[0]
        values = self.column(node)
        mean, deviation = self.moments(node) if type(node) is Signal else moments(values)
        corner = float(values[rng.randrange(len(values))]) + 0.1 * deviation * rng.gauss()
        if name in ("min", "max"):
            return call(name, node, Number(corner))
        if name in ("square", "cube"):
            return call(name, self.centred(node, rng))
        if name in ("log", "sqrt", "div", "pow") and self.is_positive(node) and rng.random() < 0.8:
            if name == "div":
                return call(name, ONE, node)
            return call(name, node, Number(0.5)) if name == "pow" else call(name, node)
        if name in ("abs", "sqrt", "pow"):
            edge = corner if name == "abs" else float(values.min()) - 0.2 * deviation
            plain = abs(edge) < deviation and rng.random() < 0.7
            folded = call("abs", node if plain else shifted(node, -edge))
            if name == "pow":
                return call(name, folded, Number(1.5))
            return folded if name == "abs" else call(name, folded)
        if name in ("div", "log"):
            hump = self.denominator(shifted(node, -corner), rng.lognormvariate(0.0, 1.0))
            return call(name, ONE, hump) if name == "div" else call(name, hump)
        steepness = rng.lognormvariate(0.7 if name == "ramp" else -0.5, 0.7) / deviation
        plain = name == "exp" or rng.random() < 0.4
        argument = node if plain and abs(mean) < 2 * deviation else shifted(node, -corner)
        return call(name, scaled(rng.choice((-steepness, steepness)), argument))

    def denominator(self, node: Node, strength: float) -> Node:
        """1 + w*node², in which the second term is about `strength`."""
        mean, deviation = self.moments(node)
        return call("add", ONE, scaled(strength / (mean**2 + deviation**2), call("square", node)))

    def gene(self, rng: Random, feedback: bool = True) -> Node:
        """A small random gene."""
        kind, first = rng.random(), self.source(rng, feedback)
        if kind < 0.25:
            return first
        if kind < 0.6 and "mul" in self.primitives:
            others = [first if rng.random() < 0.25 else self.source(rng, feedback)]
            others += [rng.choice((first, self.signal(rng, feedback)))] * (rng.random() < 0.25)
            for factor in others:
                first = call("mul", first, self.centred(factor, rng))
            return first
        if kind < 0.7:
            return self.filtered(self.bent(self.signal(rng, False), rng), rng)
        if kind < 0.78:
            other = self.source(rng, feedback)
            ratio = rng.gauss() * self.moments(first)[1] / self.moments(other)[1]
            first = call("add", first, scaled(ratio, other))
        return self.bent(first, rng)

    def _library_gene(self, number: int) -> Node:
        return simplify(self.gene(Random(f"{self._seed} gene {number}")))

    def stock(self, rng: Random) -> Node:
        """One of a fixed library of random genes, which costs nothing after its first draw."""
        return self.library(int(rng.random() * _LIBRARY))

    def _compiled(self, gene: Node) -> tuple[Program, bool]:
        return self.problem.assemble([gene]), self.feeds_back(gene)

    def is_positive(self, node: Node, or_zero: bool = False) -> bool:
        """Whether the form of `node` keeps it above zero, whatever its signals do."""
        match node:
            case Number(value):
                return value > 0
            case Signal(name, _):
                return name in self._positive
            case Call("add" | "max" as name, (a, b)):
                signs = [self.is_positive(each, True) for each in (a, b)]
                bounded = all(signs) if name == "add" else any(signs)
                return bounded and (or_zero or self.is_positive(a) or self.is_positive(b))
            case Call("square" | "abs", _) if or_zero:
                return True
            case Call("mul" | "div" | "min" | "square" | "cube" | "abs" | "sqrt", args):
                return all(self.is_positive(arg, or_zero) for arg in args)
            case Call("pow" | "lowpass", args):
                return self.is_positive(args[0], or_zero)
        return node.name in ("exp", "ramp")

    def is_defined(self, node: Node) -> bool:
        """Whether the form of `node` keeps every function inside its domain."""
        if not isinstance(node, Call):
            return True
        name, args = node
        if name in FILTERS and self.feeds_back(node):
            return False
        if name in ("div", "log") and not self.is_positive(args[-1]):
            return False
        if name in ("sqrt", "pow") and not self.is_positive(
            args[0], self.is_positive(args[-1], True)
        ):
            return False
        return all(map(self.is_defined, args))
