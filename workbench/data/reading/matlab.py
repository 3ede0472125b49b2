"""MATLAB files."""

import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data.columns import listed
from workbench.data.reading.grid import Grid
from workbench.data.reading.layout import refuse_size


def read_matlab(data: bytes, variable: str | int | None) -> Grid:
    """Give the longest vectors and matrices, also those within structs and cells, as columns."""
    from pymatreader import read_mat
    from scipy.io.matlab import MatReadError

    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        (path := Path(folder) / "data.mat").write_bytes(data)  # The library takes only a path.
        try:
            stored = read_mat(path)
        except (MatReadError, LookupError, TypeError, RuntimeError, zlib.error) as error:
            raise OSError(error) from error
    variables = {name: value for name, value in stored.items() if name[0] not in "_#"}
    if variable is not None:
        if variable not in variables:
            raise ValueError(f"It has no variable {variable!r}; it has {listed(variables)}.")
        variables = {str(variable): variables[str(variable)]}
    found = list(_arrays(variables, ""))
    if "__header__" not in stored:  # HDF5 keeps no order.
        found.sort(key=lambda each: each[0])
    arrays = [(name, array) for name, array in found if array is not None]
    if not arrays:
        raise ValueError(
            "It holds no numeric vector or matrix. MATLAB's table and iddata objects cannot be "
            "read: save their columns as vectors, or use writetable."
        )
    rows = max(len(array) for _, array in arrays)
    kept = [(name, array) for name, array in arrays if len(array) == rows]
    refuse_size(rows, sum(array.shape[1] for _, array in kept))
    columns = [
        (name if array.shape[1] == 1 else f"{name}{place + 1}", values)
        for name, array in kept
        for place, values in enumerate(array.T)
    ]
    if twins := [name for name, n in Counter(name for name, _ in columns).items() if n > 1]:
        raise ValueError(f"Two variables give a column {twins[0]!r}; choose one with sheet=.")
    unread = {
        "Shorter variables": [name for name, array in arrays if len(array) < rows],
        "Variables that are no real vector or matrix": [name for name, a in found if a is None],
    }
    notes = [f"{what} were not read: {listed(names)}." for what, names in unread.items() if names]
    return Grid(pd.DataFrame(dict(columns)), notes=notes)


def _arrays(value: Any, name: str) -> Iterator[tuple[str, Floats | None]]:
    """Give each real array in `value` with its long side as the rows, and None for other things."""
    if isinstance(value, dict):
        yield from _fields(value, name)
    elif isinstance(value, list) and not all(isinstance(cell, int | float) for cell in value):
        for place, cell in enumerate(value, 1):
            yield from _arrays(cell, f"{name}{place}")
    elif not isinstance(value, str | int | float) and np.size(value):
        matrix = np.atleast_2d(value)
        if matrix.dtype.kind in "fiub" and matrix.ndim == 2:
            yield name, (matrix if len(matrix) >= matrix.shape[1] else matrix.T).astype(np.float64)
        else:
            yield name, None


def _fields(struct: dict[str, Any], name: str) -> Iterator[tuple[str, Floats | None]]:
    """Give the arrays of a struct. An array of structs comes as a list for each field."""
    labels = next((struct[key] for key in struct if key.lower() in ("label", "name")), None)
    values = [key for key in struct if key.lower() in ("values", "value", "data")]
    if len(values) == 1 and isinstance(labels, str | list):
        # Simulink's signals carry their own names.
        single = isinstance(labels, str)
        signals = zip(
            [labels] if single else labels,
            [struct[values[0]]] if single else struct[values[0]],
            strict=False,
        )
        if single or isinstance(struct[values[0]], list):
            for place, (label, signal) in enumerate(signals, 1):
                named = label if isinstance(label, str) else ""
                yield from _arrays(signal, named or f"{name}{place}")
            struct = {key: field for key, field in struct.items() if key != values[0]}
    for key, field in struct.items():
        lone = len(struct) == 1 and isinstance(field, dict)  # It needs no prefix.
        yield from _arrays(field, name if lone else f"{name}.{key}".lstrip("."))
