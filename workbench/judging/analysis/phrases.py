"""Numbers, times and intervals as they stand in a sentence."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

_SPANS = (("d", 86400.0, 3), ("h", 3600.0, 3), ("min", 60.0, 10), ("s", 1.0, 0.1), ("ms", 1e-3, 0))
_MOST_LISTED = 6


def number(value: float, digits: int = 2) -> str:
    """`value` to so many significant `digits`, with no exponent unless it is far from 1."""
    if not 1e-4 <= abs(value) < 1e6:
        return f"{value + 0.0:.{digits}g}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def amount(value: float, unit: str | None) -> str:
    """A rough number with its unit."""
    return f"{number(value)} {unit or ''}".strip()


def time_unit(samples: float, period: float | None) -> tuple[str, float]:
    """The unit that suits a time, and how many of it make a sample."""
    if not period:
        return "samples", 1.0
    return next(
        (name, period / size) for name, size, least in _SPANS if samples * period >= least * size
    )


def duration(samples: float, period: float | None) -> str:
    """A rough time, in samples if there is no `period`."""
    unit, scale = time_unit(samples, period)
    text = amount(samples * scale, unit)
    return "1 sample" if text == "1 samples" else text


def between(low: float, high: float, digits: int = 2) -> str:
    """An interval that has at least one end."""
    if math.isinf(low) or math.isinf(high):
        return (
            f"at most {number(high, digits)}"
            if math.isinf(low)
            else f"at least {number(low, digits)}"
        )
    return f"{number(low, digits)} to {number(high, digits)}"


def estimate(figures: Iterable[float], unit: str, label: str = "") -> str:
    """A value and the ends of its interval, with the digits that set them apart, up to four."""
    value, low, high = figures
    precision = math.log10(abs(value) / (high - low) + 1e-9) if high > low else math.inf
    digits = int(np.clip(precision + 2.7, 2, 4))
    text = f"{number(value, digits)} {unit}".strip()
    if number(low, digits) == number(high, digits) or (math.isinf(low) and math.isinf(high)):
        return text
    return f"{text} ({label}{between(low, high, digits)})"


def series(parts: Sequence[str]) -> str:
    """The parts as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def short_series(parts: Sequence[str]) -> str:
    """A `series` of the first few parts, and how many more there are."""
    more = len(parts) - _MOST_LISTED
    return series([*parts[:_MOST_LISTED], *[f"{more} more"] * (more > 0)])
