"""The multi-level step signal that excites the dynamic cases."""

import numpy as np

from workbench.arrays import Floats


def random_steps(
    rows: int, span: tuple[float, float], holds: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """Levels drawn uniformly from `span`, each held for `holds[0]` to `holds[1]` samples."""
    levels = rng.uniform(*span, rows)
    return np.repeat(levels, rng.integers(*holds, rows, endpoint=True))[:rows]
