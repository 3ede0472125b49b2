"""Moves that one pass of derivatives guides: growing what helps most, pruning what helps least."""

import math
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from workbench.fitting.tuning import normal_equations
from workbench.model.expression.nodes import ONE, ZERO, Node, Signal, call, scaled
from workbench.model.expression.simplifying import split_weight
from workbench.model.kernels.least_squares import explained
from workbench.model.kernels.program import Program, extended
from workbench.model.kernels.sensitivities import WHOLE_MODEL
from workbench.model.primitives import FILTERS
from workbench.search.methods.multigene.anatomy import Anatomy, Draft
from workbench.search.methods.multigene.genes import Genes

_DRAFTS = 3  # from each pass
Gene = tuple[Node, Program]


class Context(NamedTuple):
    """What a move may draw on: a `mate`, and `hints` of what the residuals still follow.

    A `contrary` move may go against the data, as a goal from physics can demand.
    """

    genes: Genes
    mate: Anatomy
    hints: Sequence[Node]
    contrary: bool
    generation: int
    rng: Random

    def stock(self) -> Gene:
        """A random gene."""
        return self.genes.stock(self.rng, self.generation)

    def signal(self, feedback: bool = True) -> Gene:
        """A random signal."""
        return self.genes.compiled(self.genes.signal(self.rng, feedback))

    def kin(self, model: Anatomy) -> Gene:
        """A part of `model`, or one of its signals at a neighbouring lag."""
        if not model.branches:
            return self.signal()
        site = self.rng.choice(model.branches)
        if type(site.node) is not Signal:
            return site.node, model.part(site)
        lag = site.node.lag + self.rng.choice((-2, -1, -1, 0, 1, 1, 2))
        return self.genes.compiled(self.genes.lagged(site.node.name, lag))


def _promising(parent: Anatomy, genes: list[Gene], sites: list[tuple[int, int]]) -> list[int]:
    """The few probes that explain most of the residual for their size."""
    programs = [program for _, program in genes]
    program, records = extended(parent.program, programs), parent.problem.sample
    gram = normal_equations(program, records, parent.whitening, parent.free, np.array(sites))
    if not math.isfinite(gram[-1, -1]):
        return []
    shares = explained(gram, len(parent.free)).tolist()
    worth = [
        share / (len(each.code) + 4) ** 0.5 for share, each in zip(shares, programs, strict=True)
    ]
    best = sorted(range(len(worth)), key=worth.__getitem__, reverse=True)[:_DRAFTS]
    return [i for i in best if worth[i] > 0]


def grow(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Add a gene: a random one, one of the mate's, or the parent's own kin."""
    genes = [context.stock() for _ in range(12)]
    genes += [context.kin(model) for model in (parent,) * 3 + (context.mate,) * 3]
    genes = [
        gene for gene in genes if context.genes.feedback or not context.genes.feeds_back(gene[0])
    ]
    genes += [context.signal(), context.signal(), *map(context.genes.compiled, context.hints)]
    for i in _promising(parent, genes, [(WHOLE_MODEL, 0)] * len(genes)):
        yield parent.with_term(scaled(0.0, genes[i][0]))


def graft(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Add a small gene inside the parent, or scale a part by one."""
    rng, multiplies = context.rng, "mul" in context.genes.primitives
    genes, sites = [], []
    for site in rng.choices(parent.branches, k=16) if parent.branches else ():
        kind, scales = rng.random(), multiplies and rng.random() < 0.55
        if kind < 0.15 and scales:
            gene = site.node, parent.part(site)
        elif kind < 0.45:
            gene = context.kin(parent)
        else:
            gene = context.signal(not site.filtered) if kind < 0.75 else context.stock()
        if not (site.filtered and context.genes.feeds_back(gene[0])):
            genes.append(gene)
            sites.append((site.place, int(scales)))
    for i in _promising(parent, genes, sites) if genes else ():
        site, new = parent.sites[sites[i][0]], genes[i][0]
        if not sites[i][1]:
            yield parent.with_node(site, call("add", site.node, scaled(0.0, new)))
            continue
        new, whole = context.genes.centred(new, rng), split_weight(parent.terms[site.term])[1]
        if site.node is whole and rng.random() < 0.6:
            yield parent.with_term(scaled(0.0, call("mul", whole, new)))
        else:
            yield parent.with_node(site, call("mul", site.node, call("add", ONE, scaled(0.0, new))))


def prune(parent: Anatomy, context: Context) -> Iterator[Draft]:
    """Set one of the numbers that matter least to zero, and let the others make up for it."""
    free, covariance, rng = parent.free, parent.covariance, context.rng
    values, sites = parent.program.values[free], [parent.sites[place] for place in free.tolist()]
    harm = (values**2 / np.abs(covariance.diagonal())).tolist()
    loose = [j for j, site in enumerate(sites) if site.parent in ("add", "mul", "div")]
    loose.sort(key=harm.__getitem__)
    # Far from the fit, only the weights' answer can be trusted to be linear.
    cautious = rng.random() < 0.6
    held = [j for j, s in enumerate(sites) if s.parent in FILTERS or (cautious and len(s.path) > 1)]
    for _ in range(min(_DRAFTS, len(loose))):
        j = loose.pop(min(int(rng.expovariate(0.5)), len(loose) - 1))
        fixed = [j, *(other for other in held if other != j)]
        try:
            change = covariance[:, fixed] @ np.linalg.inv(covariance[fixed][:, fixed])[:, 0]
        except np.linalg.LinAlgError:  # an unstable parent's derivatives overflow
            return
        change[fixed] = 0.0
        pruned = parent.program.values.copy()
        pruned[free] -= values[j] * change
        site = sites[j]
        above = site.path[:-1] if site.parent != "add" else site.path
        gone = next(s for s in parent.sites[site.place :] if s.path == above)
        yield parent.with_node(gone, ZERO, pruned)._replace(
            size=parent.size - (gone.place - gone.start + 2)
        )
