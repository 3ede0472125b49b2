"""A system in types that JSON can hold, exactly. What has its usual value is left out."""

from typing import Any

from workbench import limits
from workbench.checks import whole_number
from workbench.model.expression.nodes import Node, Number, from_json, to_json
from workbench.model.system import Disturbance, Equation, Function, Kind, Named, System
from workbench.storage import number


def to_dict(system: System) -> dict[str, Any]:
    """The content of `system`."""
    saved = {
        "equations": [_equation_to_dict(each) for each in system.equations],
        "named": [[to_json(each), number(low), number(high)] for each, low, high in system.named],
        "functions": [
            [name, arguments, to_json(body), *[True] * found]
            for name, arguments, body, found in system.functions
        ],
        "period": system.period,
        "ranges": dict(system.ranges),
        "warmup": system.stated_warmup,
        "substeps": system.substeps,
        "units": dict(system.units),
    }
    return {key: value for key, value in saved.items() if value or value == 0}


def _equation_to_dict(equation: Equation) -> dict[str, Any]:
    saved = equation._asdict() | {
        "terms": [to_json(term) for term in equation.terms],
        "low": equation.low and to_json(equation.low),
        "high": equation.high and to_json(equation.high),
    }
    return {key: value for key, value in saved.items() if value is not None and value is not False}


def from_dict(saved: dict[str, Any]) -> System:
    """The system that `to_dict` wrote, or the one equation of format version 1."""
    if "terms" in saved:
        kind = Kind.DIFFERENCE if saved["dynamic"] else Kind.ALGEBRAIC
        origin = saved["origin"] or {}
        equation = {"name": saved["output"], "terms": saved["terms"], "kind": kind}
        saved = {**origin, "equations": [equation], "period": saved["period"]}
    warmup, substeps = saved.get("warmup"), saved.get("substeps")
    return System(
        tuple(map(_equation_from_dict, saved["equations"])),
        saved.get("period"),
        tuple(
            Named(_number(n), float(low), float(high)) for n, low, high in saved.get("named", ())
        ),
        tuple(
            Function(str(name), tuple(map(str, arguments)), from_json(body), any(found))
            for name, arguments, body, *found in saved.get("functions", ())
        ),
        {name: (float(low), float(high)) for name, (low, high) in saved.get("ranges", {}).items()},
        None if warmup is None else whole_number("warmup", warmup, 0),
        None if substeps is None else whole_number("substeps", substeps, 1, limits.SUBSTEPS),
        {name: str(unit) for name, unit in saved.get("units", {}).items()},
    )


def _equation_from_dict(saved: dict[str, Any]) -> Equation:
    readers: dict[str, Any] = {
        "name": str,
        "terms": lambda terms: tuple(map(from_json, terms)),
        "kind": Kind,
        "hidden": bool,
        "low": _number,
        "high": _number,
        "start": float,
        "noise": float,
        "disturbance": lambda saved: _disturbance(*saved),
    }
    return Equation(**{key: readers[key](value) for key, value in saved.items()})


def _disturbance(deviation: Any, ar: Any, ma: Any, mean: Any = 0.0) -> Disturbance:
    return Disturbance(float(deviation), tuple(map(float, ar)), tuple(map(float, ma)), float(mean))


def _number(saved: Any) -> Number:
    node: Node = from_json(saved)
    if not isinstance(node, Number):
        raise ValueError(f"{saved!r:.60} is not a number.")
    return node
