"""Checks of the arguments that users pass."""

import math
import numbers


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    """The argument `name` as an int, or a ValueError if it is not one in range."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"from {least}" + (f" to {most:,}" if most < math.inf else "")
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)
