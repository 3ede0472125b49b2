"""Evolve short equations that simulate a plant."""
