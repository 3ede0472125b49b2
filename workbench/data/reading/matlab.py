"""MATLAB files up to version 7."""

import io
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data.columns import listed
from workbench.data.reading.grid import Grid
from workbench.data.reading.layout import refuse_size


def read_matlab(data: bytes, variable: str | int | None) -> Grid:
    """Give the longest vectors and matrices, also those within structs, as columns."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    if data.startswith(b"MATLAB 7.3"):
        raise ValueError("It is a MATLAB 7.3 file; save it again with save(..., '-v7').")
    try:
        stored = loadmat(io.BytesIO(data), simplify_cells=True)  # type: ignore[arg-type]
    except (MatReadError, IndexError, TypeError, zlib.error) as error:
        raise OSError(error) from error
    variables = {name: value for name, value in stored.items() if not name.startswith("__")}
    if variable is not None:
        if variable not in variables:
            raise ValueError(f"It has no variable {variable!r}; it has {listed(variables)}.")
        variables = {str(variable): variables[str(variable)]}
    arrays = dict(_arrays(variables))
    if not arrays:
        raise ValueError(
            "It holds no numeric vector or matrix. MATLAB's table and iddata objects cannot be "
            "read: save their columns as vectors, or use writetable."
        )
    rows = max(map(len, arrays.values()))
    kept = {name: array for name, array in arrays.items() if len(array) == rows}
    refuse_size(rows, sum(array.shape[1] for array in kept.values()))
    columns = [
        (name if array.shape[1] == 1 else f"{name}{place + 1}", values)
        for name, array in kept.items()
        for place, values in enumerate(array.T)
    ]
    if twins := [name for name, n in Counter(name for name, _ in columns).items() if n > 1]:
        raise ValueError(f"Two variables give a column {twins[0]!r}; choose one with sheet=.")
    shorter = [name for name in arrays if name not in kept]
    notes = [f"Shorter variables were not read: {listed(shorter)}."] * bool(shorter)
    return Grid(pd.DataFrame(dict(columns)), notes=notes)


def _arrays(variables: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, Floats]]:
    """Give each real array with its long side as the rows; a lone struct adds no prefix."""
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}." if len(variables) > 1 else prefix)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "fiub" and value.size:
            matrix = np.atleast_2d(value).astype(np.float64)
            if matrix.ndim == 2:
                yield prefix + name, matrix if len(matrix) >= matrix.shape[1] else matrix.T
