"""An equation in other languages."""
