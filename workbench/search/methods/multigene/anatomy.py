"""A parent laid open: the places where it can be changed, and drafts of its children."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.caching import cached
from workbench.compiling import kernel
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import covariance
from workbench.model.expression.nodes import Call, Node, Number, Path, replace
from workbench.model.expression.simplifying import simplify_terms
from workbench.model.kernels.program import PARAMETER, Program, parameters, with_values
from workbench.model.primitives import FILTERS


class Site(NamedTuple):
    """A node, which fills the program from `start` to `place`, and whether a filter is above it."""

    start: int
    place: int
    term: int
    path: Path
    node: Node
    parent: str
    filtered: bool


class Draft(NamedTuple):
    """A child before fitting. Only the few that fit well are ever made into tidy trees.

    The numbers are the program's, of which those at `free` are tuned. `touched` says which terms
    may need simplifying, and `size` what the size should then be.
    """

    terms: Sequence[Node]
    program: Program
    free: Ints
    touched: Sequence[int]
    size: int

    def settled(self, values: Floats) -> tuple[Node, ...]:
        """The tidy terms with these `values`."""
        terms = with_values(self.terms, values)
        untouched = [term for i, term in enumerate(terms) if i not in self.touched]
        return tidy([terms[i] for i in self.touched], untouched)


def tidy(terms: Sequence[Node], done: Sequence[Node] = ()) -> tuple[Node, ...]:
    """`terms` simplified and in order, with those already `done`, and with a bias first."""
    first, *rest = simplify_terms(terms, done)
    return (Number(first.value), *rest) if type(first) is Number else (Number(0.0), first, *rest)


class Anatomy:
    """The terms of a model, the first of them its bias, that is fitted with this `whitening`."""

    def __init__(self, terms: Sequence[Node], problem: Problem, whitening: float) -> None:
        self.terms, self.problem, self.whitening = terms, problem, whitening
        self.program = problem.assemble(terms)
        self.free = parameters(self.program)
        self.size = len(self.program.code) + len(terms) - 1

    @cached
    def sites(self) -> list[Site]:
        """Every node, in the program's order."""
        found: list[Site] = []
        for number, term in enumerate(self.terms):
            _visit(found, number, (), term, "", False)
        return found

    @cached
    def branches(self) -> list[Site]:
        """The signals and operations, apart from those that only apply a weight."""
        return [site for site in self.sites if not _is_weighting(site.node)]

    @cached
    def calls(self) -> list[tuple[Site, Call]]:
        """The operations among `branches`."""
        return [(site, site.node) for site in self.branches if type(site.node) is Call]

    @cached
    def covariance(self) -> Floats:
        """The inverse of JᵀJ: how the free numbers can make up for one another."""
        return covariance(self.program, self.problem.sample, self.whitening)

    def part(self, site: Site) -> Program:
        """The program of the subtree at `site`."""
        span = slice(site.start, site.place + 1)
        return self.program.with_trees(self.program.code[span], self.program.values[span], 1)

    def with_node(self, site: Site, node: Node, values: Floats | None = None) -> Draft:
        """The draft that has `node` in place of the one at `site`."""
        terms = list(self.terms)
        terms[site.term] = replace(terms[site.term], site.path, node)
        return self._spliced(terms, site.term, site.start, site.place + 1, node, values)

    def with_term(self, term: Node) -> Draft:
        """The draft that has one more term."""
        end = len(self.program.code)
        return self._spliced([*self.terms, term], len(self.terms), end, end, term)

    def with_terms(self, terms: Sequence[Node]) -> Draft:
        """The draft of quite other terms."""
        new = Anatomy(terms, self.problem, self.whitening)
        return Draft(terms, new.program, new.free, range(len(terms)), new.size)

    def _spliced(
        self,
        terms: list[Node],
        term: int,
        start: int,
        stop: int,
        node: Node,
        values: Floats | None = None,
    ) -> Draft:
        old, new = self.program, self.problem.assemble([node])
        values = old.values if values is None else values
        code, values, free = _splice(old.code, values, start, stop, new.code, new.values)
        size = len(code) + len(terms) - 1
        return Draft(terms, old.with_trees(code, values, len(terms)), free, (term,), size)


@kernel
def _splice(
    code: Ints, values: Floats, start: int, stop: int, new_code: Ints, new_values: Floats
) -> tuple[Ints, Floats, Ints]:
    """The code and values with new ones from `start` to `stop`, and the `parameters` of those."""
    count, found, end = len(code) - (stop - start) + len(new_code), 0, start + len(new_code)
    rows, numbers, free = np.empty((count, 3), np.int64), np.empty(count), np.empty(count, np.int64)
    for i in range(count):
        at = i if i < start else i - start if i < end else i - end + stop
        row = new_code[at] if start <= i < end else code[at]
        rows[i, 0], rows[i, 1], rows[i, 2], free[found] = row[0], row[1], row[2], i
        numbers[i] = new_values[at] if start <= i < end else values[at]
        found += row[0] == PARAMETER
    return rows, numbers, free[:found]


def _visit(found: list[Site], term: int, path: Path, node: Node, parent: str, under: bool) -> None:
    start = len(found)
    if type(node) is Call:
        for i, arg in enumerate(node.args):
            _visit(found, term, (*path, i), arg, node.name, under or node.name in FILTERS)
    found.append(Site(start, len(found), term, path, node, parent, under))


def _is_weighting(node: Node) -> bool:
    if type(node) is Call:
        return node.name == "mul" and type(node.args[0]) is Number
    return type(node) is Number
