"""Random genes whose numbers suit the scale of the data, in the user's own units."""

import math
from functools import lru_cache
from itertools import accumulate
from random import Random

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached, remembering
from workbench.fitting.linear_models import linear_structures
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import ONE, Call, Node, Number, Signal, call, scaled, signals
from workbench.model.kernels.program import Program
from workbench.model.primitives import FILTERS, OPERATIONS
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.multigene import domains

_LIBRARY, _FIRST_STOCK, _NEW_STOCK = 4096, 150, 16
_LINEAR = ("add", "sub", "neg", "mul")

# How often each primitive is drawn to bend a signal. Any other that the user allows has weight 1.
_BENDS = {"tanh": 4, "ramp": 4, "square": 2, "div": 2, "sqrt": 1.5, "log": 3, "exp": 0.5}


def shifted(node: Node, amount: float) -> Node:
    """node + amount, with an amount that fitting tunes."""
    return Call("add", (node, Number(amount)))


def _moments(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation, which is 1 where it would be of no use as a scale."""
    mean = float(values.sum()) / len(values)
    centred = values - mean
    deviation = math.sqrt(np.einsum("i,i", centred, centred) / len(values))
    return (mean, deviation) if 1e-12 * abs(mean) < deviation < math.inf else (0.0, 1.0)


class Genes:
    """Draws signals, filters and nonlinearities, which read the output only with `feedback`."""

    def __init__(
        self, problem: Problem, grammar: Grammar, seed: int, feedback: bool = True
    ) -> None:
        data, primitives, self._grammar = problem.data, grammar.primitives, grammar
        self.problem, self.output, self.primitives = problem, data.output, primitives
        self.feedback, self._seed = feedback, seed
        self._columns = dict(zip((*data.inputs, data.output), problem.sample.signals, strict=True))
        self.inputs = list(problem.acting)
        self.filters = [name for name in FILTERS if name in primitives and data.dynamic]
        # A dynamic signal may yet reach zero, which would end the whole run.
        lows = {} if data.dynamic else problem.origin.ranges
        self._positive = {name for name, (low, _) in lows.items() if low > 0}
        evidence = (np.maximum(problem.evidence - 2.0, 0.02) ** 2).cumsum(axis=1).tolist()
        self._evidence = dict(zip(data.inputs, evidence, strict=True))
        self._bends = [name for name in primitives if name not in (*FILTERS, *_LINEAR)]
        self._bend_weights = list(accumulate(_BENDS.get(name, 1) for name in self._bends))
        self._slow = max(np.diff(problem.sample.segments[:, ::2]).max().item() / 4, 2.0)
        self._stocked = remembering(self._numbered, 2 * _LIBRARY)
        self._moments = remembering(self._moments_of, _LIBRARY)
        self._evaluated = lru_cache(16)(problem.column)
        self.compiled = remembering(self._compiled, _LIBRARY)

    @cached
    def linear_structures(self) -> list[tuple[Node, ...]]:
        """Linear equations of several orders."""
        return linear_structures(self.problem)

    def column(self, node: Node) -> Floats:
        """The values that `node` takes on the data."""
        return self._columns[node.name] if type(node) is Signal else self._evaluated(node)

    def moments(self, node: Node) -> tuple[float, float]:
        """The mean and standard deviation of `node` on the data."""
        return self._moments(Signal(node.name) if type(node) is Signal else node)

    def _moments_of(self, node: Node) -> tuple[float, float]:
        return _moments(self.column(node))

    def feeds_back(self, node: Node) -> bool:
        """Whether `node` reads the model's own output."""
        return any(signal.name == self.output for signal in signals(node))

    def lagged(self, name: str, lag: int) -> Signal:
        """The signal at the allowed lag nearest to `lag`."""
        first = 1 if name == self.output else self.problem.acting.get(name, 1)
        return Signal(name, min(max(lag, first), self.problem.max_lag))

    def signal(self, rng: Random, feedback: bool = True) -> Signal:
        """A signal, mostly at a short lag or at one that the data point to."""
        last, chance = self.problem.max_lag, rng.random()
        if not self.inputs or (feedback and self.feedback and last and rng.random() < 0.35):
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
        name = self.filters[0] if rng.random() < 0.5 else rng.choice(self.filters)
        tau = 0.7 * (self._slow / 0.7) ** rng.random() ** 1.5
        if FILTERS[name].arity == 2:
            return call(name, node, Number(tau))
        tau = math.sqrt(2.0 * tau)
        return call(name, node, Number(tau), Number(3.0 + tau * 20.0 ** rng.random()))

    def source(self, rng: Random, feedback: bool = True) -> Node:
        """A signal, sometimes filtered."""
        signal = self.signal(rng, feedback)
        return (
            self.filtered(signal, rng)
            if rng.random() < (0.25 if self.feedback else 0.6)
            else signal
        )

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
        mean, deviation = self.moments(node)
        corner = float(values[rng.randrange(len(values))]) + 0.1 * deviation * rng.gauss()
        if OPERATIONS[name].arity == 2 and name not in ("div", "pow"):
            return call(name, node, Number(corner))
        if name in ("square", "cube"):
            return call(name, self.centred(node, rng))
        if (
            name in ("log", "sqrt", "div", "pow")
            and domains.is_positive(node, self._positive)
            and rng.random() < 0.8
        ):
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

    def stock(self, rng: Random, generation: int) -> tuple[Node, Program]:
        """One of a library of random genes, which gains new ones with each generation."""
        newest = _FIRST_STOCK + _NEW_STOCK * generation
        return self._stocked(newest - int(rng.random() * min(newest, _LIBRARY)))

    def _numbered(self, number: int) -> tuple[Node, Program]:
        return self._compiled(self.gene(Random(self._seed * 2**32 + number)))

    def _compiled(self, gene: Node) -> tuple[Node, Program]:
        return gene, self.problem.assemble([gene])

    def is_defined(self, node: Node) -> bool:
        """Whether `node` is allowed, and safe to simulate whatever its signals do."""
        return domains.is_defined(node, self._positive, self.output) and self._grammar.nests(node)
