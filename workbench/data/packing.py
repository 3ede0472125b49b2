"""Tables as text that JSON can hold: Parquet in base64."""

import base64
import io

import pandas as pd


def pack(table: pd.DataFrame) -> str:
    """Give a table's columns and index as text, with every bit of every number."""
    levels = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    if any(level.dtype == object for level in levels):
        # Parquet has no type for labels of mixed kinds, so they are kept as they print.
        levels = [level.map(str) if level.dtype == object else level for level in levels]
        table = table.set_axis(pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0])
    parquet = table.to_parquet(compression="zstd", use_dictionary=False)
    return base64.b64encode(parquet).decode("ascii")


def unpack(text: str) -> pd.DataFrame:
    """Read what `pack` wrote."""
    return pd.read_parquet(io.BytesIO(base64.b64decode(text, validate=True)))
