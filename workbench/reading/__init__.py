"""Files as plants and people save them, read into tables."""

from workbench.reading.table import read_table

__all__ = ["read_table"]
