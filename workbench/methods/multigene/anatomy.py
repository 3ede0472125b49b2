"""A parent laid open: the places where it can be changed, and what each weight is worth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.caching import cached
from workbench.expression.nodes import Call, Node, Number, Path, replace
from workbench.fitting.problem import Problem
from workbench.kernels.least_squares import normal_equations
from workbench.kernels.program import Program, parameters
from workbench.primitives import FILTERS

_NO_PROBES = np.empty((0, 2), np.int64)


class Site(NamedTuple):
    """A node: its place in the program, its term and path, its parent, and if a filter is above."""

    place: int
    term: int
    path: Path
    node: Node
    parent: Call | None
    filtered: bool


class Anatomy:
    """The terms of a model, the first of them its bias, fitted with this `whitening`."""

    def __init__(self, terms: Sequence[Node], problem: Problem, whitening: float) -> None:
        self.terms, self.problem, self.whitening = terms, problem, whitening

    @cached
    def program(self) -> Program:
        """The model as the kernels take it."""
        return self.problem.assemble(self.terms)

    @cached
    def free(self) -> Ints:
        """The places of the numbers that fitting tunes."""
        return parameters(self.program)

    @cached
    def sites(self) -> list[Site]:
        """Every node, in the program's order."""
        found: list[Site] = []

        def visit(term: int, path: Path, node: Node, parent: Call | None, filtered: bool) -> None:
            if type(node) is Call:
                for place, arg in enumerate(node.args):
                    visit(term, (*path, place), arg, node, filtered or node.name in FILTERS)
            found.append(Site(len(found), term, path, node, parent, filtered))

        for number, term in enumerate(self.terms):
            visit(number, (), term, None, False)
        return found

    @cached
    def branches(self) -> list[Site]:
        """The signals and operations, apart from those that only apply a weight."""
        return [
            site
            for site in self.sites
            if type(site.node) is not Number
            and not (
                type(site.node) is Call
                and site.node.name == "mul"
                and type(site.node.args[0]) is Number
            )
        ]

    @cached
    def covariance(self) -> Floats:
        """The inverse of JᵀJ: how the free numbers can make up for one another."""
        gram = normal_equations(
            self.program, self.free, _NO_PROBES, self.problem.sample, self.whitening
        )
        gram = np.nan_to_num(gram[:-1, :-1], nan=0.0, posinf=0.0, neginf=0.0)
        scale = np.sqrt(gram.diagonal()) + 1e-150
        gram = (gram + gram.T) / np.outer(scale, scale)
        np.fill_diagonal(gram, 1.0 + 1e-11)
        covariance: Floats = np.linalg.inv(gram) / np.outer(scale, scale)
        return covariance

    def with_node(self, site: Site, node: Node) -> list[Node]:
        """The terms, with `node` in place of the one at `site`."""
        terms = list(self.terms)
        terms[site.term] = replace(terms[site.term], site.path, node)
        return terms
