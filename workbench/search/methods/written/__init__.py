"""Breeding of written systems: the parts of a template, and calls of the user's own functions."""
