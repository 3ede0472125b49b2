"""Expressions as immutable trees, and their reading, writing and simplifying."""
