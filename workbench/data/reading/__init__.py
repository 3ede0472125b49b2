"""Files as plants and people save them, read into tables."""

from workbench.data.reading.table import read_table

__all__ = ["read_table"]
