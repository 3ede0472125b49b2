"""Simulated textbook plants with hidden states, and records of them under many conditions.

Nothing here uses `workbench` to simulate.
"""

from benchmarks.textbook import chemistry, circuits, heat, hydraulics, mechanics

PLANTS = {
    each.name: each
    for field in (mechanics, heat, hydraulics, chemistry, circuits)
    for each in field.PLANTS
}
