"""Writes a system as the text that `notation` reads, or as LaTeX."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from workbench.model.expression import printing
from workbench.model.expression.nodes import Call, Node, Number, Signal, total
from workbench.model.expression.printing import Dialect, decimal, latex_name, quote
from workbench.model.system import Equation, Kind, System

_LINE = 80  # characters of plain text that fit a typeset line


def right_side(equation: Equation) -> str:
    """The text after the equals sign, with no mark on the numbers that are fixed."""
    return printing.plain(equation.kind == Kind.DIFFERENCE).write(total(equation.terms))


def plant_lines(system: System, marked: bool) -> list[str]:
    """The equations, and all that they name. If `marked`, a number says when it is an exception."""
    fixed = any(not each.number.fixed for each in system.named)

    def special(number: Number, text: str) -> str | None:
        if number.name or not marked or number.fixed == fixed:
            return number.name and quote(number.name)
        return f"{'const' if number.fixed else 'param'}({text})"

    def written(node: Node, sampled: bool) -> str:
        dialect = replace(printing.plain(sampled), special=special)
        return dialect.write(_with_exponents(node, fixed) if marked else node)

    def limit(number: Number) -> str:
        text = printing.plain(False).write(number)
        return f"param({text})" if marked and not (number.fixed or number.name) else text

    def unit(name: str) -> str:
        return f" [{system.units[name]}]" if name in system.units else ""

    lines = []
    for each in system.equations:
        left = {Kind.DIFFERENCE: "{}[k]", Kind.DIFFERENTIAL: "d({})/dt"}.get(each.kind, "{}")
        right = written(total(each.terms), each.kind == Kind.DIFFERENCE)
        lines.append(f"{left.format(quote(each.name))} = {right}")
    for function in system.functions:
        arguments = ", ".join(map(quote, function.arguments))
        lines.append(f"def {function.name}({arguments}) = {written(function.body, False)}")
    for each in system.equations:
        about = ("" if each.start is None else f" = {_exact(each.start)}") + unit(each.name)
        if each.low or each.high:
            ends = each.low or Number(-math.inf, True), each.high or Number(math.inf, True)
            about += " in ({}, {})".format(*map(limit, ends))
        if each.hidden or about:
            lines.append(f"{'hidden' if each.hidden else 'output'} {quote(each.name)}{about}")
    for number, low, high in system.named:
        bounds = f" in ({_exact(low)}, {_exact(high)})" * (
            math.isfinite(low) or math.isfinite(high)
        )
        word = "const" if number.fixed else "param"
        value = _exact(number.value) + unit(number.name)
        lines.append(f"{word} {quote(number.name)} = {value}{bounds}")
    lines += [f"input {quote(name)}{unit(name)}" for name in system.inputs if unit(name)]
    return lines


def disturbance_lines(system: System, digits: int | None = None) -> Iterator[str]:
    """What is stated of noise and disturbances."""
    for each in system.equations:
        if each.noise:
            yield f"noise {quote(each.name)} = {decimal(digits, each.noise)}"
        if each.disturbance:
            deviation, ar, ma, mean = each.disturbance
            finely = partial(decimal, digits and digits + 3)
            parts = [f"disturbance {quote(each.name)} = {decimal(digits, deviation)}"]
            for word, weights in (("ar", ar), ("ma", ma)):
                parts += [f"{word} ({', '.join(map(finely, weights))})"] * bool(weights)
            yield " ".join(parts) + f" mean {finely(mean)}" * bool(mean)


def setting_lines(system: System, digits: int | None = None) -> Iterator[str]:
    """The signals' ranges, the parts that were found, and how a dynamic system is run."""
    if system.parts:
        yield f"found {', '.join(system.parts)}"
    ranges = [
        f"{quote(name)} in ({', '.join(decimal(digits, end) for end in system.ranges[name])})"
        for name in (*system.inputs, *system.defined)
        if name in system.ranges and system.dynamic
    ]
    settings = {
        "period": system.period,
        "warmup": system.stated_warmup if system.dynamic else None,
        "substeps": system.substeps,
    }
    stated = [f"{name} {_exact(value)}" for name, value in settings.items() if value is not None]
    yield from filter(None, ["range " * bool(ranges) + ", ".join(ranges), "; ".join(stated)])


def _exact(value: float) -> str:
    return decimal(None, value)


def _with_exponents(node: Node, fixed: bool) -> Node:
    """A plain whole exponent is read as part of the structure, so any other one needs its mark."""
    if not isinstance(node, Call):
        return node
    args = [_with_exponents(arg, fixed) for arg in node.args]
    match node:
        case Call("pow", (_, Number(value, held, ""))) if float(value).is_integer():
            args[1] = Number(value, fixed)
            if not held or value in (2, 3):
                args[1] = Call("const" if held else "param", (args[1],))
    return Call(node.name, tuple(args))


def latex(system: System) -> str:
    """The plant for LaTeX's math mode, with long equations broken between their terms."""
    functions = [(each.name, len(each.arguments)) for each in system.functions]
    timeless, rows = printing.latex(False, None, functions), []
    for each in system.equations:
        dialect = printing.latex(each.kind == Kind.DIFFERENCE, None, functions)
        left = dialect.write(Signal(each.name))
        if each.kind == Kind.DIFFERENTIAL:
            left = rf"\frac{{\mathrm{{d}}\,{left}}}{{\mathrm{{d}}t}}"
        rows.append(f"{left} &= {_broken(each, dialect)}{_limits(each, timeless)}")
    for function in system.functions:
        left = timeless.write(Call(function.name, tuple(map(Signal, function.arguments))))
        rows.append(f"{left} &= {timeless.write(function.body)}")
    values = [(latex_name(name), timeless.number(value)) for name, value in system.values.items()]
    for first in range(0, len(values), 4):
        some = r", \quad ".join(f"{name} = {value}" for name, value in values[first : first + 4])
        rows.append(
            some.replace(" = ", " &= ", 1) if " = " not in values[first][0] else f"& {some}"
        )
    return r"\begin{aligned} " + _stacked(rows) + r" \end{aligned}"


def _stacked(rows: list[str]) -> str:
    """One row under another, with room for fractions, which would touch."""
    tall = any(r"\frac" in row for row in rows)
    return (r" \\[1ex] " if tall else r" \\ ").join(rows)


def _broken(equation: Equation, dialect: Dialect) -> str:
    lines = [[equation.terms[0]]]
    width = len(right_side(equation._replace(terms=equation.terms[:1])))
    for term in equation.terms[1:]:
        length = len(right_side(equation._replace(terms=(term,))))
        width += length
        if width > _LINE - 2 * len(equation.name):
            lines.append([Signal("")])  # writes nothing, but gives the next term its sign
            width = length
        lines[-1].append(term)
    blank = dialect.write(Signal(""))
    first, *rest = (dialect.write(total(line)).removeprefix(blank) for line in lines)
    return _stacked([first, *(rf"&\quad {line}" for line in rest)])


def _limits(equation: Equation, dialect: Dialect) -> str:
    ends = [end for end in (equation.low, Signal(equation.name), equation.high) if end]
    return r", \qquad " + r" \le ".join(map(dialect.write, ends)) if ends[1:] else ""
