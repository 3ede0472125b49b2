"""The searches of Hinchliffe 2001 and of Rodríguez-Vázquez and Fleming, as they published them."""

from workbench.methods.published.basis import BasisGP, MultiObjectiveGP
from workbench.methods.published.operators import (
    Alphabet,
    gene_mutation,
    high_level_crossover,
    linear_ranking,
    low_level_crossover,
    random_tree,
    subtree_crossover,
    subtree_mutation,
)
from workbench.methods.published.polynomial import PolynomialGP, SubsetGA
from workbench.methods.published.standard import StandardGP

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
