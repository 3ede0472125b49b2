"""The laws that a part is built from, each drawn with numbers that suit its variable's values."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from workbench.arrays import Floats
from workbench.model.expression.nodes import ONE, ZERO, Call, Node, Number, call, scaled
from workbench.model.system import Function
from workbench.search.methods.grammar import Grammar

_FREEZING = 273.15


class Variable(NamedTuple):
    """A `node` with its `values` along a run. It is `floored` if it can never be below zero.

    If it is a temperature in `celsius`, a law may also be of the absolute one.
    """

    node: Node
    values: Floats
    floored: bool = False
    celsius: bool = False

    @property
    def span(self) -> float:
        """The width of its range."""
        return float(self.values.max() - self.values.min()) or 1.0

    @property
    def is_remote(self) -> bool:
        """Whether it stays far above zero, as an absolute temperature does."""
        return bool(self.values.min() > self.span)

    @property
    def is_signed(self) -> bool:
        """Whether it goes well below zero."""
        return bool(self.values.min() < -0.02 * self.span)

    @property
    def guarded(self) -> Node:
        """The node, for a function that takes nothing below zero."""
        return self.node if self.floored else call("max", self.node, ZERO)

    @property
    def size(self) -> Node:
        """Its absolute value."""
        return call("abs", self.node) if self.is_signed else self.node

    def some(self, rng: Random) -> float:
        """One of its values."""
        return float(self.values[rng.randrange(len(self.values))])

    def width(self, rng: Random) -> float:
        """A random share of its range."""
        return self.span * rng.lognormvariate(-1.5, 1.0)

    def about(self, centre: float, fixed: bool = False) -> Node:
        """The node less a number."""
        return call("add", self.node, Number(-centre, fixed)) if centre else self.node


def _round(value: float) -> float:
    return float(f"{value:.2g}")


def _scaled(x: Variable) -> Node:
    """The guarded variable over its order of magnitude, or a fitted power would move its weight."""
    decades = round(math.log10(float(abs(x.values).max()) or 1.0) - 0.3)
    return call("mul", Number(10.0**-decades, True), x.guarded) if decades else x.guarded


def unscaled(tree: Node) -> Node:
    """`tree` with the fixed scale of each power taken into the weight before it, to be read."""
    match tree:
        case Call(
            "mul",
            (
                Number(weight, False),
                Call("pow", (Call("mul", (Number(scale, True), x)), Number() as power)),
            ),
        ) if scale > 0:
            return scaled(weight * scale**power.value, call("pow", x, power))
        case Call(name, args):
            return Call(name, tuple(map(unscaled, args)))
    return tree


def _power(x: Variable, rng: Random) -> Node:
    exponent = rng.choice((-1.0, 0.5, 2.0, 4.0)) if x.is_remote else rng.uniform(0.3, 2.5)
    if x.is_signed:
        return call("mul", x.node, call("pow", x.size, Number(exponent / 2)))
    return call("pow", _scaled(x), Number(exponent + 0.01))


def _beyond(x: Variable, rng: Random) -> Node:
    """What the variable exceeds a threshold by, or now and then falls short of one."""
    if rng.random() < 0.2:
        return call("max", call("sub", Number(x.some(rng)), x.node), ZERO)
    edge = x.some(rng) if rng.random() < 0.6 else x.values.min() - 0.2 * x.span * rng.random()
    return call("max", x.about(float(edge) or 1e-6 * x.span), ZERO)


def _saturating(x: Variable, rng: Random) -> Node:
    return call("div", x.node, call("add", x.size, Number(x.width(rng))))


def _inhibited(x: Variable, rng: Random) -> Node:
    peak, half = abs(x.some(rng)) + 0.05 * x.span, x.width(rng)
    below = call("add", x.size, Number(half))
    return call("div", x.node, call("add", below, scaled(half / peak**2, call("square", x.node))))


def _sigmoid(x: Variable, rng: Random) -> Node:
    half = abs(x.some(rng)) + 0.05 * x.span
    raised = call("pow", scaled(1 / half, x.guarded), Number(rng.uniform(1.2, 3.5)))
    falling = call("div", ONE, call("add", ONE, raised))
    return falling if rng.random() < 0.4 else call("sub", ONE, falling)


def _exponential(x: Variable, rng: Random) -> Node:
    rate = rng.choice((-1, 1, 1)) * rng.uniform(0.5, 4) / x.span
    if x.is_remote:
        return call("exp", scaled(rate, x.about(_round(float(x.values.mean())), True)))
    plain = call("exp", scaled(rate, x.node))
    return plain if rng.random() < 0.6 else call("sub", plain, ONE)


def _arrhenius(x: Variable, rng: Random) -> Node:
    """It is written about a round value, so that its weight does not move with its exponent."""
    middle = float(x.values.mean())
    inverse = call("add", call("div", ONE, x.node), Number(-_round(1 / middle), True))
    return call("exp", scaled(-rng.uniform(0.5, 4) * middle**2 / x.span, inverse))


def _logarithm(x: Variable, rng: Random) -> Node:
    if x.is_remote:
        return call("log", x.node)
    return call("log", call("add", ONE, scaled(1 / x.width(rng), x.guarded)))


def _step(name: str) -> Callable[[Variable, Random], Node]:
    def draw(x: Variable, rng: Random) -> Node:
        centred = x.is_remote or rng.random() < 0.3
        steepness = rng.choice((1, 4)) / x.width(rng) if name == "tanh" else 2 / x.span
        return call(name, scaled(steepness, x.about(x.some(rng) * centred)))

    return draw


def _hump(x: Variable, rng: Random) -> Node:
    centre = x.some(rng) * (not x.is_signed or rng.random() < 0.5)
    return call("exp", scaled(-1 / x.width(rng) ** 2, call("square", x.about(centre))))


def _raised(name: str) -> Callable[[Variable, Random], Node]:
    return lambda x, rng: call(name, x.about(x.some(rng) * (rng.random() < 0.25)))


class Law(NamedTuple):
    """How to `draw` it, the primitives that it `needs`, and which variables it `suits`."""

    draw: Callable[[Variable, Random], Node]
    needs: tuple[str, ...] = ()
    suits: Callable[[Variable], bool] = lambda _: True


def _unsigned(x: Variable) -> bool:
    return not x.is_signed


def _signed(x: Variable) -> bool:
    return x.is_signed


def _remote(x: Variable) -> bool:
    return x.is_remote


_POWER = ("exp", "log")  # what a fitted power comes to
LAWS = (
    Law(lambda x, _: x.node),
    Law(_raised("square"), ("square",)),
    Law(_raised("cube"), ("cube",)),
    Law(lambda x, _: call("sqrt", x.guarded), ("sqrt",), _unsigned),
    Law(lambda x, _: call("pow", x.node, Number(4.0, True)), ("square",), _unsigned),
    Law(_power, _POWER),
    Law(_power, ("pow",)),
    Law(lambda x, _: call("mul", x.node, x.size), ("mul", "abs"), _signed),
    Law(
        lambda x, r: call("div", x.node, call("sqrt", call("add", x.size, Number(x.width(r) / 9)))),
        ("div", "sqrt", "abs"),
        _signed,
    ),
    Law(lambda x, r: call("abs", x.about(x.some(r) * (r.random() < 0.6))), ("abs",)),
    Law(_beyond, ("max",)),
    Law(lambda x, r: call("sqrt", _beyond(x, r)), ("sqrt", "max")),
    Law(lambda x, r: call("pow", _beyond(x, r), Number(r.uniform(1.1, 2))), (*_POWER, "max")),
    Law(lambda x, r: call("min", x.node, Number(x.some(r))), ("min",)),
    Law(_saturating, ("div",)),
    Law(_inhibited, ("div", "square")),
    Law(_sigmoid, (*_POWER, "div"), _unsigned),
    Law(lambda x, r: call("div", ONE, call("add", ONE, scaled(1 / x.width(r), x.size))), ("div",)),
    Law(lambda x, _: call("div", ONE, x.node), ("div",), _remote),
    Law(_exponential, ("exp",)),
    Law(_arrhenius, ("exp", "div"), _remote),
    Law(_logarithm, ("log",), _unsigned),
    Law(_step("tanh"), ("tanh",)),
    Law(_step("tanh"), ("tanh",), _signed),
    Law(_step("sin"), ("sin",)),
    Law(_step("cos"), ("cos",)),
    Law(_hump, ("exp", "square")),
)


def own_call(function: Function, variables: Sequence[Variable], rng: Random) -> Node:
    """A call of a user's function: of some variables, perhaps scaled, and of fitted numbers."""
    x, count = rng.choice(variables), len(function.arguments)
    taken = rng.sample(variables, rng.randint(1, min(count, len(variables))))
    args = [each.node for each in taken] if rng.random() < 0.3 else [x.node]
    if len(args) == count and rng.random() < 0.6:
        args[0] = scaled(1 / x.width(rng), x.about(x.some(rng) * (rng.random() < 0.4)))
    while len(args) < count:
        sizes = x.width(rng), x.some(rng), 1 / x.width(rng), rng.lognormvariate(0, 0.7)
        args.append(Number(rng.choice(sizes)))
    if rng.random() < 0.15:
        rng.shuffle(args)
    return Call(function.name, tuple(args))


def law(variables: Sequence[Variable], grammar: Grammar, rng: Random) -> Node:
    """A random law of one of the variables, of two combined, or a product of two such."""
    if grammar.functions and rng.random() < 0.4:
        return own_call(rng.choice(grammar.functions), variables, rng)
    x, *others = rng.sample(variables, len(variables))
    kind = rng.random() if others else 1.0
    if kind < 0.4 and grammar.has("mul"):
        first = x.node if rng.random() < 0.5 else law([x], grammar, rng)
        return call("mul", first, law(others, grammar, rng))
    if kind < 0.55:
        x = Variable(call("sub", x.node, others[0].node), x.values - others[0].values)
    elif kind < 0.6 and grammar.has("div") and others[0].is_remote:
        x = Variable(call("div", x.node, others[0].node), x.values / others[0].values)
    if x.celsius and rng.random() < 0.4:
        x = Variable(x.about(-_FREEZING, True), x.values + _FREEZING)
    return rng.choice([e for e in LAWS if grammar.has(*e.needs) and e.suits(x)]).draw(x, rng)
