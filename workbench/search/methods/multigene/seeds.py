"""Guesses from the data: the models that found an island, and genes that residuals point to."""

from random import Random

from workbench.model.expression.nodes import Node, Number, call, scaled
from workbench.model.model import Model
from workbench.search.methods.multigene.genes import Genes, shifted
from workbench.search.objectives import Trial


def founder(genes: Genes, generation: int, rng: Random) -> tuple[Node, ...]:
    """A small model with its weights still to fit: linear, or around one random gene."""
    if not genes.feedback:
        gene = genes.filtered(genes.signal(rng), rng)
        gene = genes.filtered(gene, rng) if rng.random() < 0.5 else gene
        parts = [genes.bent(gene, rng) if rng.random() < 0.5 else gene]
    elif rng.random() < (0.15 if generation else 0.8):
        return rng.choice(genes.linear_structures)
    else:
        poles = rng.choice((0, 0, 1, 2)) * genes.problem.data.dynamic
        parts = [*(genes.lagged(genes.output, lag + 1) for lag in range(poles)), genes.gene(rng)]
    return Number(0.0), *(scaled(0.0, part) for part in dict.fromkeys(parts))


def hints(genes: Genes, model: Model) -> list[Node]:
    """The lagged signals, and squares of them, that the residuals of `model` follow most."""
    found: list[Node] = []
    for source, lag, power, _ in Trial(model, genes.problem).correlations.clues():
        name = genes.output if source is None else genes.problem.data.inputs[source]
        if name not in (genes.output, *genes.inputs):
            continue
        signal = genes.lagged(name, lag)
        if power == 1:
            found.append(signal)
        elif {"mul", "square"} & set(genes.primitives):
            found.append(call("square", shifted(signal, -genes.moments(signal)[0])))
    return found
