"""Breeds state equations: short differential equations in the outputs and in hidden states."""
