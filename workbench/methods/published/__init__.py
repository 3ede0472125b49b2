"""The searches of Hinchliffe 2001 and of Rodríguez-Vázquez and Fleming, as they published them."""

from workbench.methods.published.basis import BasisGP, MultiObjectiveGP
from workbench.methods.published.standard import StandardGP

__all__ = ["BasisGP", "MultiObjectiveGP", "StandardGP"]
