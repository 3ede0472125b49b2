"""Rewrites an expression into a shorter one with the same value, in one canonical order."""

import math
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from workbench.model.expression.nodes import ONE, Call, Node, Number, Signal, total
from workbench.model.primitives import FILTERS, PRIMITIVES

_POWERS = {"square": 2, "cube": 3}


def shape(node: Node) -> str:
    """The structure without the numbers: a key that sorts numbers, signals, then operations."""
    if isinstance(node, Call):
        return f"{node.name}({','.join([shape(arg) for arg in node.args])})"
    return f"@{node.name}[{node.lag:5}]" if isinstance(node, Signal) else "#"


def split_weight(term: Node) -> tuple[Number, Node]:
    """A term as (weight, gene). A lone number has the gene 1, and a lone gene the weight 1."""
    if isinstance(term, Number):
        return term, ONE
    if isinstance(term, Call) and term.name == "neg":
        return Number(-1.0, fixed=True), term.args[0]
    if isinstance(term, Call) and isinstance(term.args[0], Number):
        if term.name == "mul":
            return term.args[0], term.args[1]
        if term.name == "div":
            return term.args[0], Call("div", (ONE, term.args[1]))
    return ONE, term


def weighted(weight: Number, gene: Node) -> Node:
    """The term weight * gene: the inverse of `split_weight`."""
    if gene == ONE or weight == ONE:
        return weight if gene == ONE else gene
    if weight == Number(-1.0, fixed=True):
        return Call("neg", (gene,))
    if isinstance(gene, Call) and gene.name == "div" and gene.args[0] == ONE:
        return Call("div", (weight, gene.args[1]))
    return Call("mul", (weight, gene))


def simplify(node: Node) -> Node:
    """`node` with numbers folded, like terms merged, and weights brought to the front."""
    if not isinstance(node, Call):
        return node
    if node.name in ("add", "sub", "neg"):
        return _sum(_signed_terms(node, 1.0))
    args = tuple([simplify(arg) for arg in node.args])
    if node.name in FILTERS:
        return _filtered(node.name, args)
    if node.name in PRIMITIVES and all(type(arg) is Number for arg in args):
        return _folded(node.name, args)
    if node.name == "mul":
        return _product(args)
    if node.name == "div":
        weight, gene = split_weight(args[0])
        if isinstance(args[1], Number) and args[1].value:
            return _product((Number(1.0 / args[1].value, args[1].fixed), args[0]))
        return _product((weight, Call("div", (gene, args[1]))))
    if node.name in ("square", "cube", "abs", "sqrt"):
        return _homogeneous(node.name, *split_weight(args[0]))
    return Call(node.name, args)


def simplify_terms(terms: Iterable[Node], done: Iterable[Node] = ()) -> tuple[Node, ...]:
    """The simplified terms of a model, with any weighted sum among them multiplied out.

    Terms that are `done` are known to be simple, and are only merged with the others.
    """
    pairs = [pair for term in terms for pair in _spread(*split_weight(simplify(term)))]
    pairs += map(split_weight, done)
    return tuple([weighted(*pair) for pair in _merged(pairs)])


def _times(a: Number, b: Number) -> Number:
    return Number(a.value * b.value, a.fixed and b.fixed)


def _spread(weight: Number, gene: Node) -> list[tuple[Number, Node]]:
    """The (weight, gene) pairs of weight * gene, where `gene` is simplified and may be a sum."""
    if not (isinstance(gene, Call) and gene.name in ("add", "sub")):
        return [(weight, gene)]
    inner, rest = split_weight(gene.args[1])
    sign = Number(1.0 if gene.name == "add" else -1.0, fixed=True)
    first, first_gene = split_weight(gene.args[0])
    return [
        *_spread(_times(weight, first), first_gene),
        *_spread(_times(weight, _times(sign, inner)), rest),
    ]


def _signed_terms(node: Node, sign: float) -> list[tuple[Number, Node]]:
    if isinstance(node, Call) and node.name in ("add", "sub", "neg"):
        signs = {"add": (sign, sign), "sub": (sign, -sign), "neg": (-sign,)}[node.name]
        return [pair for each in map(_signed_terms, node.args, signs) for pair in each]
    weight, gene = split_weight(simplify(node))
    return _spread(Number(sign * weight.value, weight.fixed), gene)


def _merged(pairs: list[tuple[Number, Node]]) -> list[tuple[Number, Node]]:
    weights: dict[Node, Number] = {}
    for weight, gene in pairs:
        known = weights.get(gene)
        weights[gene] = (
            weight
            if known is None
            else Number(known.value + weight.value, known.fixed and weight.fixed)
        )
    genes = sorted((gene for gene, weight in weights.items() if weight.value), key=shape)
    return [(weights[gene], gene) for gene in genes] or [(Number(0.0), ONE)]


def _sum(pairs: list[tuple[Number, Node]]) -> Node:
    """The sum in the form w*(x + ... + c), whose weight can merge with one outside it."""
    pairs = _merged(pairs)
    if pairs[0][1] == ONE and pairs[0][0] != ONE:
        pairs = [*pairs[1:], pairs[0]]
    if len(pairs) == 1 or any(weight.fixed and abs(weight.value) == 1 for weight, _ in pairs):
        return total([weighted(*pair) for pair in pairs])
    scale, leader = max((pair for pair in pairs if pair[1] != ONE), key=lambda p: abs(p[0].value))
    rest = [
        weighted(Number(weight.value / scale.value, weight.fixed and scale.fixed), gene)
        for weight, gene in pairs
        if gene is not leader
    ]
    return Call("mul", (scale, total([leader, *rest])))


def _factors(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.name == "mul":
        return _factors(node.args[0]) + _factors(node.args[1])
    if isinstance(node, Call) and node.name in _POWERS and isinstance(node.args[0], Signal):
        return [node.args[0]] * _POWERS[node.name]
    return [node]


def _product(args: tuple[Node, ...]) -> Node:
    weight, genes = ONE, []
    for factor in [factor for arg in args for factor in _factors(arg)]:
        number, gene = split_weight(factor)
        weight = _times(weight, number)
        genes += [] if gene == ONE else [gene]
    if not weight.value or not genes:
        return weight
    product: Node | None = None
    for gene, copies in groupby(sorted(genes, key=shape)):
        count = len(list(copies))
        for power in [3] * (count // 3) + [count % 3] * (count % 3 > 0):
            factor = gene if power == 1 else Call("square" if power == 2 else "cube", (gene,))
            product = factor if product is None else Call("mul", (product, factor))
    assert product is not None
    return weighted(weight, product)


def _homogeneous(name: str, weight: Number, gene: Node) -> Node:
    """f(w*x) as f(w)*f(x)."""
    outside = weight if weight == ONE else _folded(name, (weight,))
    if not isinstance(outside, Number):
        return Call(name, (weighted(weight, gene),))
    unsigned = name == "abs" and isinstance(gene, Call) and gene.name in ("abs", "square", "sqrt")
    return weighted(outside, gene if unsigned else Call(name, (gene,)))


def _filtered(name: str, args: tuple[Node, ...]) -> Node:
    """A filter is linear, has unit gain and starts at rest, so scale and offset pass through it."""
    weight, gene = split_weight(args[0])
    if gene == ONE:
        return args[0]
    if isinstance(gene, Call) and gene.name == "add" and isinstance(gene.args[1], Number):
        moved = _filtered(name, (gene.args[0], *args[1:]))
        return weighted(weight, Call("add", (moved, gene.args[1])))
    return weighted(weight, Call(name, (gene, *args[1:])))


def _folded(name: str, args: tuple[Node, ...]) -> Node:
    numbers = [arg for arg in args if isinstance(arg, Number)]
    with np.errstate(all="ignore"):
        value = PRIMITIVES[name].value(np.float64(numbers[0].value), np.float64(numbers[-1].value))
    if not math.isfinite(value):
        return Call(name, args)
    return Number(float(value), all(number.fixed for number in numbers))
