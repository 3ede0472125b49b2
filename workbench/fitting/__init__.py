"""Fits a model to one data set: its numbers, its start and its disturbance, and the risk of it."""
