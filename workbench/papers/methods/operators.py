"""The genetic operators of Hinchliffe 2001, sections 2.3 and 3.3.1, as functions on trees."""

from bisect import bisect_right
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np

from workbench.arrays import Floats
from workbench.model.expression.nodes import Call, Node, Number, Path, Signal, replace
from workbench.model.primitives import FILTERS, PRIMITIVES
from workbench.search.preferences import rank_fitness

SHIFTS = {"q0": 0, "q1": 1, "q2": 2, "q3": 3}
"""The back-shift operators, and the samples by which each delays its whole subtree."""

Genotype = tuple[Node, ...]
Member = TypeVar("Member")


class Alphabet(NamedTuple):
    """What random trees are made of.

    Each new signal gets one of `shifts`, if there are any. If `constants` is positive, one more
    terminal stands for a number drawn from [-constants, constants], `fixed` or left to be tuned.
    """

    functions: Sequence[str]
    terminals: Sequence[Node]
    shifts: Sequence[str] = ()
    constants: float = 0.0
    fixed: bool = False


def random_terminal(alphabet: Alphabet, rng: Random) -> Node:
    """One of the terminals or a new constant, all equally likely."""
    place = rng.randrange(len(alphabet.terminals) + (alphabet.constants > 0))
    if place == len(alphabet.terminals):
        return Number(rng.uniform(-alphabet.constants, alphabet.constants), alphabet.fixed)
    terminal = alphabet.terminals[place]
    shifted = alphabet.shifts and isinstance(terminal, Signal)
    return Call(rng.choice(alphabet.shifts), (terminal,)) if shifted else terminal


def random_tree(alphabet: Alphabet, rng: Random, depth: int = 3, least: int = 1) -> Node:
    """A tree with from `least` to `depth` levels of functions, by Koza's ramped half-and-half.

    Half of the trees are full. In the others, each branch below the root ends with even odds.
    """
    levels, ending = rng.randint(least, depth), rng.choice((0.0, 0.5))

    def branch(level: int) -> Node:
        if level == levels or (level and rng.random() < ending):
            return random_terminal(alphabet, rng)
        name = rng.choice(alphabet.functions)
        return Call(name, tuple([branch(level + 1) for _ in range(PRIMITIVES[name].arity)]))

    return branch(0)


def random_subtree(tree: Node, rng: Random) -> tuple[Path, Node]:
    """Any node of `tree` with equal odds, and its path. A user's filter is never cut into."""
    nodes, first_args = [tree], []
    for node in nodes:  # breadth first, so that each node's arguments stand side by side
        first_args.append(len(nodes))
        if type(node) is Call and node.name not in FILTERS:
            nodes += node.args
    chosen = place = rng.randrange(len(nodes))
    path: Path = ()
    while place:
        parent = bisect_right(first_args, place) - 1
        path, place = (place - first_args[parent], *path), parent
    return path, nodes[chosen]


def subtree_mutation(tree: Node, alphabet: Alphabet, rng: Random, depth: int = 3) -> Node:
    """`tree` with a random tree or terminal in place of one of its subtrees."""
    path, _ = random_subtree(tree, rng)
    return replace(tree, path, random_tree(alphabet, rng, depth, least=0))


def subtree_crossover(first: Node, second: Node, rng: Random) -> tuple[Node, Node]:
    """The two trees, after a random subtree of each has changed places with the other."""
    (here, given), (there, taken) = random_subtree(first, rng), random_subtree(second, rng)
    return replace(first, here, taken), replace(second, there, given)


def gene_mutation(genes: Genotype, alphabet: Alphabet, rng: Random, depth: int = 3) -> Genotype:
    """`genes` after subtree mutation of one of them."""
    i = rng.randrange(len(genes))
    return (*genes[:i], subtree_mutation(genes[i], alphabet, rng, depth), *genes[i + 1 :])


def low_level_crossover(
    first: Genotype, second: Genotype, rng: Random
) -> tuple[Genotype, Genotype]:
    """Both parents' genes, after subtree crossover between one gene of each."""
    i, j = rng.randrange(len(first)), rng.randrange(len(second))
    one, other = subtree_crossover(first[i], second[j], rng)
    return (*first[:i], one, *first[i + 1 :]), (*second[:j], other, *second[j + 1 :])


def high_level_crossover(
    first: Genotype, second: Genotype, rng: Random
) -> tuple[Genotype, Genotype]:
    """Cut each parent's list of genes at its own point and swap the tails. No child is empty."""
    if not first or not second:
        raise ValueError("Each parent needs at least one gene.")
    while True:
        i, j = rng.randint(0, len(first)), rng.randint(0, len(second))
        children = first[:i] + second[j:], second[:j] + first[i:]
        if all(children):
            return children


def roulette(members: Sequence[Member], fitness: Floats, count: int, rng: Random) -> list[Member]:
    """`count` members, drawn with reselection in proportion to their fitness."""
    return rng.choices(members, fitness.tolist(), k=count)


def linear_ranking(
    members: Sequence[Member], errors: Sequence[float], count: int, rng: Random
) -> list[Member]:
    """`count` members, drawn with weights from N for the lowest error down to 1."""
    return roulette(members, rank_fitness(np.asarray(errors)), count, rng)
