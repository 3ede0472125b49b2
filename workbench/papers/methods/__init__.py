"""The searches of Hinchliffe 2001 and of Rodríguez-Vázquez and Fleming, as they published them."""

from workbench.papers.methods.basis import BasisGP, MultiObjectiveGP
from workbench.papers.methods.operators import (
    Alphabet,
    gene_mutation,
    high_level_crossover,
    linear_ranking,
    low_level_crossover,
    random_tree,
    subtree_crossover,
    subtree_mutation,
)
from workbench.papers.methods.polynomial import PolynomialGP, SubsetGA
from workbench.papers.methods.standard import StandardGP

__all__ = [
    "Alphabet",
    "BasisGP",
    "MultiObjectiveGP",
    "PolynomialGP",
    "StandardGP",
    "SubsetGA",
    "gene_mutation",
    "high_level_crossover",
    "linear_ranking",
    "low_level_crossover",
    "random_tree",
    "subtree_crossover",
    "subtree_mutation",
]
