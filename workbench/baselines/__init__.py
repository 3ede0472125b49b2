"""Models from other methods, to compare evolved equations with."""
