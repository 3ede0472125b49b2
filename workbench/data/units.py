"""The units of columns: where they are stated, and how one turns into another."""

import math
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

UNIT = (
    r".*[%°℃µμ²³].*|\w{1,5}/[\w/^.]{1,8}|(?i:deg[ _.]?[cfk]?|m?bar[ag]?|psi[ag]?"
    r"|[mun]?sec|mins?|hrs?|days?|rpm|pp[mb]|[gl]pm|ph|k?mol|pct|volts?|amps?|atm|lbs?|ft|gal|mmhg"
    r"|(?:lit|met)(?:re|er)s|seconds|minutes|hours|percent|celsius|kelvin)"
    r"|[nu]s|[mckMG]?(?:[smgtlLhKCFVAWJN]|Pa|Hz|Wh|Nm|m[23])"
)
_NAMED = re.compile(rf"(.*\S)\s*[(\[\uff08]\s*({UNIT})\s*[)\]\uff09]\s*")
_SPELLINGS = {
    r"(?i)^(?:deg[ _.]?|[°o] ?)?c$": "degC",
    r"(?i)^(?:deg[ _.]?|[°o] ?)?f$": "degF",
    r"(?i)^(?:deg[ _.]?|° ?)k$": "K",
    r"\^": "**",
    r"(?<=[a-zK])([234])\b": r"**\1",
    r"(?i)^pct$": "percent",
    r"(?i)^lpm$": "l/min",
    r"(?i)^gpm$": "gal/min",
}


def name_and_unit(name: str) -> tuple[str, str | None]:
    """Part a name such as `Outlet (°C)` from its unit, if it has one."""
    found = _NAMED.fullmatch(name[:300])
    return (found[1], found[2]) if found else (name.strip(), None)


def unit_of(name: str, stated: Mapping[str, str]) -> str | None:
    """Give the unit that is `stated` for a column, or else that in its name."""
    return stated.get(name) or name_and_unit(name)[1]


def conversion(name: str, given: str | None, wanted: str | None) -> tuple[float, float]:
    """Give the factor and the offset that take the column `name` from one unit to another.

    A unit that is not stated is taken to be the other. One that cannot be converted is refused.
    """
    if not given or not wanted or _spelt(given) == _spelt(wanted):
        return 1.0, 0.0
    source, target = _parsed(given), _parsed(wanted)
    if source is not None and target is not None:
        quantity = _registry().Quantity
        # Root units keep the radian, so that rpm does not turn into Hz with a factor of 2π.
        if len({quantity(1.0, unit).to_root_units().units for unit in (source, target)}) == 1:
            offset, far = (quantity(value, source).m_as(target) for value in (0.0, 1e6))
            return float(f"{(far - offset) / 1e6:.14g}"), float(f"{offset:.14g}")
    if given.casefold().split() == wanted.casefold().split():
        return 1.0, 0.0
    raise ValueError(
        f"The model takes {name!r} in {wanted}, but the data has it in {given}, which cannot be "
        f"converted. Convert the column yourself, and mark it as {wanted}."
    )


def is_celsius(unit: str) -> bool:
    """Tell whether `unit` is the degree Celsius, in any spelling."""
    return _spelt(unit) == "degC" or unit.casefold() == "celsius"


def factors(unit: str) -> dict[str, float]:
    """Give the simple units in `unit` with their powers. One that is not known stands for itself.

    A temperature counts as a difference.
    """
    from pint import PintError

    if unit.casefold() != "ph" and (parsed := _parsed(unit)) is not None:  # which is no picohenry
        items = _registry().Quantity(1.0, parsed).unit_items()
        powers = {re.sub("^degree_(?=[CF])", "delta_degree_", n): float(p) for n, p in items}
        with suppress(PintError):  # a logarithmic unit, such as dB, takes no power
            ratio(dict.fromkeys(powers, 2.0))
            return powers
    return {f"?{unit}": 1.0}


def ratio(powers: Mapping[str, float]) -> float | None:
    """Give the pure number that some `factors` come to, or None if they have a dimension."""
    whole = math.prod(_registry().Quantity(1.0, name) ** p for name, p in powers.items())
    whole = _registry().Quantity(whole).to_base_units()
    pure = all(abs(power) < 1e-6 for power in whole.dimensionality.values())
    return float(whole.magnitude) if pure else None


def written(powers: Mapping[str, float]) -> str:
    """Spell some `factors` as one unit, such as `L/(s·m^0.5)`."""

    def side(sign: int) -> list[str]:
        return [
            (name[1:] if name[0] == "?" else _symbol(name))
            + f"^{sign * power:.3g}" * (f"{sign * power:.3g}" != "1")
            for name, power in powers.items()
            if sign * power > 0
        ]

    above, below = "·".join(side(1)) or "1", "·".join(side(-1))
    return above + (f"/({below})" if "·" in below else f"/{below}" * bool(below))


def _symbol(name: str) -> str:
    symbol: str = _registry().get_symbol(name).removeprefix("Δ")
    return f"{symbol[:-1]}L" if name.endswith("liter") else symbol


def _spelt(unit: str) -> str:
    unit = unicodedata.normalize("NFKC", unit).strip()
    for pattern, spelling in _SPELLINGS.items():
        unit = re.sub(pattern, spelling, unit)
    return unit


def _parsed(unit: str) -> Any:
    from pint import PintError

    # Pint reads arithmetic too, which a heading has no need of.
    word = r"(?:°?[^\W\d]{1,20}|%)(?:\*\*-?[0-9](?:\.[0-9]{1,3})?)?"
    plain = re.sub(r"(?<=/)\(([^()]*)\)$", lambda found: found[1].replace(" ", "*"), _spelt(unit))
    if not re.fullmatch(rf"(?:{word}|1)(?: ?[/*·] ?{word}){{0,5}}", plain):
        return None
    try:
        return _registry().parse_units(_spelt(unit))
    except (PintError, ValueError):
        return None


@cache
def _registry() -> Any:
    from pint import UnitRegistry  # It takes half a second, and is seldom needed.

    return UnitRegistry()
