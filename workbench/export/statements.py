"""Prints a description, such as `sample.jinja` gives, in any language that has a table of syntax.

A description is in a small part of Python. A field of the state is `name: kind[sizes] = "comment"`,
and a string on its own is a comment. Any other variable belongs to the block that first sets it.
Each procedure is called from one place, so a language without procedures writes it out there. A
loop `across` a range may be done as one operation on vectors. A constant stands in for the variable
of its name, or for every element of that array, and what is assigned to it is dropped.
"""

import ast
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from workbench.model.expression.nodes import Call, Node, Number, Signal, call
from workbench.model.expression.printing import Dialect

SYNTAX = {
    **{"field": "s->{}", "index": "{}[{}]", "comma": "][", "comment": "/* {} */", "continued": ""},
    **{"assign": "{} = {};", "choice": "{0} = {1} ? {2} : {3};", "declare": "{} {}"},
    **{"real": "double", "int": "int", "bool": "bool", "True": "true", "False": "false"},
    **{"Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=", "Eq": "==", "NotEq": "!="},
    **{"And": " && ", "Or": " || ", "Not": "!{}", "finite": "isfinite({})"},
    **{"if": "if ({}) {{", "elif": "}} else if ({}) {{", "else": "}} else {{", "end if": "}}"},
    **{"short if": "if ({}) {}", "while": "while ({}) {{", "end while": "}}"},
    **{"for": "for (int {0} = {1}; {0} < {2}; {0}++) {{", "end for": "}}", "across": ""},
    **{"call": "{0}_{1}(s);", "return": "return;"},
}
"""C's. A loop is given its variable, first value, end and last value."""

_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
_ORDER = {ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Gt: operator.gt}
_WIDTH = 84


class Field(NamedTuple):
    """A variable of the state, of the `kind` "real", "int" or "bool"."""

    name: str
    kind: str
    shape: list[int]
    comment: str


class Printer:
    """Writes out a loop of one turn, and drops what cannot run, so that small models stay small.

    `procedures` has the lines of `sample` and, before it, of all that it calls. The first of each
    is a comment. They use the `fields`, and `locals` has the kind of every other variable.
    """

    def __init__(
        self,
        description: str,
        constants: Mapping[str, int],
        name: str,
        syntax: Mapping[str, str],
        dialect: Dialect,
        base: int,
    ) -> None:
        declared = r'(?m)^(\w[\w, ]*): (\w+)(?:\[(.*?)\])?(?: = "(.*)")?$'
        self._state = {
            each: Field(each, kind, [*map(int, re.findall(r"\d+", shape))], "" if n else comment)
            for names, kind, shape, comment in re.findall(declared, description)
            for n, each in enumerate(names.split(", "))
        }
        procedures: Any = ast.parse(re.sub(declared, "", description)).body
        self._bodies = {each.name: each.body for each in procedures}
        self._name, self._syntax, self._dialect = name, {**SYNTAX, **syntax}, dialect
        self._base, self._fixed, self._used = base, dict(constants), set[str]()
        self.locals, self.procedures = dict[str, str](), dict[str, list[str]]()
        self.procedures["sample"] = self._block(self._bodies["sample"], set())
        self.fields = [each for each in self._state.values() if each.name in self._used]

    def _spelt(self, construct: str, *parts: object) -> list[str]:
        return self._syntax[construct].format(*parts).splitlines()

    def _block(self, body: list[ast.stmt], known: set[str]) -> list[str]:
        return [line for statement in body for line in self._statement(statement, known)]

    def _inner(self, body: list[ast.stmt], known: set[str]) -> list[str]:
        return ["    " + line for line in self._block(body, set(known))]

    def _statement(self, statement: ast.stmt, known: set[str]) -> Iterator[str]:
        match statement:
            case ast.Expr(ast.Constant(comment)):
                yield from self._spelt("comment", comment)
            case ast.Expr(ast.Call(ast.Name(name))):
                self.procedures[name] = self._block(self._bodies[name], set())
                yield from self._spelt("call", self._name, name) or self.procedures[name]
            case ast.Return():
                yield from self._spelt("return")
            case ast.AugAssign(target, op, value):
                yield from self._assignment(target, ast.BinOp(target, op, value), known)
            case ast.Assign(targets, value):
                for each in targets:
                    yield from self._assignment(each, value, known)
            case ast.If():
                yield from self._branches(statement, known)
            case ast.While(test, body):
                yield from self._spelt("while", self._text(test))
                yield from [*self._inner(body, known), *self._spelt("end while")]
            case ast.For(ast.Name(name), ast.Call(ast.Name(kind), ends), body):
                yield from self._loop(name, kind, [ast.Constant(0), *ends][-2:], body, known)

    def _assignment(self, target: ast.expr, value: ast.expr, known: set[str]) -> Iterator[str]:
        if isinstance(self._value(target), int):
            return
        left = self._text(target)
        if isinstance(target, ast.Name) and target.id not in self._state and left not in known:
            known.add(left)
            tests = isinstance(value, ast.Compare | ast.BoolOp)
            found = type(value.value) if isinstance(value, ast.Constant) else float
            kind = "bool" if tests else {bool: "bool", int: "int"}.get(found, "real")
            self.locals[left] = kind
            left = self._syntax["declare"].format(self._syntax[kind], left)
        if isinstance(value, ast.IfExp):
            parts = map(self._text, (value.test, value.body, value.orelse))
            yield from self._spelt("choice", left, *parts)
            return
        right, lines = self._text(value), [""]
        for piece in re.split(r"(?= [+-] )(?![^\[]*\])", right):
            full = lines[-1] and len(lines[-1]) + len(piece) + len(left) * (not lines[1:]) > _WIDTH
            lines[-1:] = [lines[-1], piece] if full else [lines[-1] + piece]
        broken = "(" + (self._syntax["continued"] + "\n   ").join(lines) + ")"
        yield from self._spelt("assign", left, broken if lines[1:] else right)

    def _branches(self, branch: ast.If, known: set[str]) -> list[str]:
        arms: list[tuple[str, list[ast.stmt]]] = []
        rest: list[ast.stmt] = [branch]
        while len(rest) == 1 and isinstance(arm := rest[0], ast.If):
            test = self._value(arm.test)
            arms += [] if isinstance(test, bool) else [(self._text(arm.test), arm.body)]
            rest = arm.body if test is True else arm.orelse
        if not arms:
            return self._block(rest, known)
        lines: list[str] = []
        for text, body in arms:
            lines += [*self._spelt("elif" if lines else "if", text), *self._inner(body, known)]
        lines += [*self._spelt("else"), *self._inner(rest, known)] if rest else []
        if len(lines) == 2 and len(lines[0] + lines[1]) < _WIDTH:
            return self._spelt("short if", arms[0][0], lines[1].strip())
        return [*lines, *self._spelt("end if")]

    def _loop(
        self, name: str, kind: str, ends: list[ast.expr], body: list[ast.stmt], known: set[str]
    ) -> list[str]:
        first, stop = map(self._value, ends)
        if isinstance(first, int) and isinstance(stop, int) and stop <= first + 1:
            self._fixed[name] = first
            lines = self._block(body, known) if stop > first else []
            del self._fixed[name]
            return lines
        self.locals[name] = "int"
        parts = name, *map(self._text, [*ends, ast.BinOp(ends[1], ast.Sub(), ast.Constant(1))])
        if vector := kind == "across" and self._spelt("across", *parts):
            return [*vector, *self._block(body, known)]
        return [
            *self._spelt("for", *parts),
            *self._inner(body, known),
            *self._spelt("end for", name),
        ]

    def _text(self, expression: ast.expr) -> str:
        return self._dialect.write(self._node(expression))

    def _node(self, expression: ast.expr) -> Node:
        return self._tree(self._value(expression))

    def _tree(self, value: Node | int) -> Node:
        return Signal(self._syntax.get(str(value), str(value))) if isinstance(value, int) else value

    def _operand(self, test: ast.expr, loose: Any) -> str:
        return f"({self._text(test)})" if isinstance(test, loose) else self._text(test)

    def _value(self, expression: ast.expr) -> Node | int:
        """A whole number or truth that is known already, or else a tree whose signals are text."""
        syntax = self._syntax
        match expression:
            case ast.Constant(int(value) | float(value)):
                return value if isinstance(value, int) else Number(value)
            case ast.Name(name) | ast.Subscript(ast.Name(name)) if name in self._fixed:
                return self._fixed[name]
            case ast.Name(name):
                self._used.add(name)
                return Signal(syntax["field"].format(name) if name in self._state else name)
            case ast.Subscript(array, index):
                each = index.elts if isinstance(index, ast.Tuple) else [index]
                based = (ast.BinOp(i, ast.Add(), ast.Constant(self._base)) for i in each)
                indices = syntax["comma"].join(map(self._text, based))
                return Signal(syntax["index"].format(self._text(array), indices))
            case ast.BinOp(left, op, right):
                return self._arithmetic(
                    _ARITHMETIC[type(op)], self._value(left), self._value(right)
                )
            case ast.UnaryOp(ast.USub(), ast.Constant(float(value))):
                return Number(-value)
            case ast.UnaryOp(ast.USub(), operand):
                return call("neg", self._node(operand))
            case ast.UnaryOp(ast.Not(), operand):
                if isinstance(truth := self._value(operand), bool):
                    return not truth
                text = self._operand(operand, ast.BoolOp | ast.Compare)
                return Signal(syntax["Not"].format(text))
            case ast.BoolOp(op, tests):
                decisive, word = isinstance(op, ast.Or), syntax[type(op).__name__]
                if any(self._value(test) is decisive for test in tests):
                    return decisive
                tests = [test for test in tests if not isinstance(self._value(test), bool)]
                joined = word.join(self._operand(test, ast.BoolOp) for test in tests)
                return Signal(joined) if tests else not decisive
            case ast.Compare(left, [op], [right]):
                a, b = self._value(left), self._value(right)
                if isinstance(a, int) and isinstance(b, int):
                    return bool(_ORDER[type(op)](a, b))
                return Signal(f"{self._text(left)} {syntax[type(op).__name__]} {self._text(right)}")
            case ast.Call(ast.Name("finite"), [value]):
                return Signal(syntax["finite"].format(self._text(value)))
            case ast.Call(ast.Name(name), args):
                return Call(name, tuple(map(self._node, args)))
        raise NotImplementedError(ast.unparse(expression))

    def _arithmetic(self, name: str, a: Node | int, b: Node | int) -> Node | int:
        match name, a, b:
            case _, int(), int():
                return int(getattr(operator, name)(a, b))
            case "add", _, 0:
                return a
            case "add", Call("add", (rest, Signal(digits))), int(more) if digits.isdigit():
                return call("add", rest, Signal(str(int(digits) + more)))
        return call(name, self._tree(a), self._tree(b))
