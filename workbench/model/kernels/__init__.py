"""The one compiled interpreter, its exact derivatives, and least squares on them."""
