from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.model.expression.nodes import Call, Number, Signal, call, leaves, size, walk
from workbench.papers import methods as published
from workbench.papers.methods.operators import SHIFTS, random_subtree

U, Y = Signal("u", 1), Signal("y", 1)
ALPHABET = published.Alphabet(("add", "mul", "log"), (U, Y), tuple(SHIFTS), 10.0)
seeds = st.integers(0, 10**6).map(Random)


@given(seeds)
def test_a_new_tree_has_a_function_at_its_root_and_one_shift_on_each_signal(rng):
    tree = published.random_tree(ALPHABET, rng, depth=3)
    nodes = dict(walk(tree))
    assert tree.name in ALPHABET.functions
    for path, node in nodes.items():
        shifted = bool(path) and nodes[path[:-1]].name in SHIFTS
        assert shifted == isinstance(node, Signal)
        assert len(path) <= 3 + shifted
        assert not isinstance(node, Number) or abs(node.value) <= 10


def test_every_node_is_an_equally_likely_place_to_cut():
    tree, rng = call("add", call("log", U), call("mul", Y, call("q2", Number(2.0)))), Random(0)
    counts = Counter(random_subtree(tree, rng) for _ in range(7000))
    assert set(counts) == set(walk(tree))
    assert all(880 < count < 1120 for count in counts.values())


@given(seeds)
def test_subtree_crossover_neither_makes_nor_loses_a_node(rng):
    parents = [published.random_tree(ALPHABET, rng, 4) for _ in range(2)]
    children = published.subtree_crossover(*parents, rng)
    assert sum(map(size, children)) == sum(map(size, parents))
    assert Counter(leaves(Call("add", children))) == Counter(leaves(call("add", *parents)))


def test_high_level_crossover_swaps_tails_and_leaves_no_child_empty():
    rng = Random(0)
    found = {published.high_level_crossover(tuple("abc"), tuple("xyz"), rng) for _ in range(500)}
    assert (tuple("abyz"), tuple("xc")) in found  # the example of the thesis's section 3.3.1
    assert len(found) == 4 * 4 - 2
    assert all(one and other and sorted(one + other) == list("abcxyz") for one, other in found)


@given(seeds)
def test_mutation_changes_one_gene_at_most(rng):
    genes = tuple(published.random_tree(ALPHABET, rng) for _ in range(4))
    mutated = published.gene_mutation(genes, ALPHABET, rng)
    assert sum(old != new for old, new in zip(genes, mutated, strict=True)) <= 1


def test_linear_ranking_weighs_the_best_n_and_the_worst_one_whatever_their_errors():
    counts = Counter(published.linear_ranking("abcd", [0.2, 1e-9, 500.0, 0.3], 20_000, Random(0)))
    assert [counts[name] / 2000 for name in "abcd"] == pytest.approx([3, 4, 1, 2], abs=0.1)
