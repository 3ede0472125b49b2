"""What a model remembers of its training data, which it does not keep."""

import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from workbench.checks import whole_number
from workbench.data import Dataset


@dataclass(frozen=True)
class Origin:
    """What a model knows of the data and the search that it came from.

    `ranges` has each signal's lowest and highest value there, and `time` names the clock's column.
    `objectives` are the names of those that were ranked. `error` is the model's free-run RMSE
    there, as a share of the output's range. A recommended model keeps its `rivals`: the equations
    of those that the data supports nearly as well, each with its odds against this one.
    `numbers` spells each fitted one with its error, and `notes` say what a fit could not settle.
    """

    fingerprint: int
    ranges: dict[str, tuple[float, float]]
    units: dict[str, str]
    time: str | None
    warmup: int
    max_lag: int
    objectives: tuple[str, ...] = ()
    error: float | None = None
    rivals: tuple[tuple[str, float], ...] = ()
    numbers: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Dataset, warmup: int, max_lag: int) -> Self:
        """The origin of models that are fitted to `data`."""
        lows, highs = np.nanmin(data.signals, 1).tolist(), np.nanmax(data.signals, 1).tolist()
        ranges = dict(
            zip((*data.inputs, *data.outputs), zip(lows, highs, strict=True), strict=True)
        )
        return cls(
            zlib.crc32(data.signals[-1].data), ranges, data.units, data.time, warmup, max_lag
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The origin that `dataclasses.asdict` wrote."""
        ranges = {name: (float(low), float(high)) for name, (low, high) in saved["ranges"].items()}
        exact: dict[str, Any] = {"ranges": ranges, "objectives": tuple(saved["objectives"])}
        exact["units"] = {name: str(unit) for name, unit in saved["units"].items()}
        exact |= {name: whole_number(name, saved[name], 0) for name in ("warmup", "max_lag")}
        exact["error"] = saved.get("error") and float(saved["error"])
        exact["rivals"] = tuple((str(text), float(odds)) for text, odds in saved.get("rivals", ()))
        exact |= {name: tuple(map(str, saved.get(name, ()))) for name in ("numbers", "notes")}
        return cls(**saved | exact)

    def trained_on(self, data: Dataset) -> bool:
        """Whether `data` holds the very outputs that the model was fitted to."""
        return zlib.crc32(data.signals[-1].data) == self.fingerprint
