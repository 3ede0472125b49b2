"""What the kernels take: equations as flat postfix arrays, and the rows to run them on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.model.expression.nodes import Call, Node, Number, Signal
from workbench.model.primitives import OPERATIONS

OPCODES = {name: code for code, name in enumerate(OPERATIONS)}
PARAMETER, CONSTANT, INPUT, FEEDBACK = -1, -2, -3, -4
ARITY = np.array(
    [each.arity for each in OPERATIONS.values()] + [0] * 4
)  # leaves count from the end


class Program(NamedTuple):
    """Postfix trees, one after another, whose sum is the model's output.

    `code` has a row (operation, column, lag) for each node, and `values` the number at each node
    that is one. Trees past the first `terms` are evaluated but not summed.
    """

    code: Ints
    values: Floats
    terms: int


class Records(NamedTuple):
    """Signals, a row for each input and the output last, and the segments in which they run.

    `segments` has a row (start, free, stop) for each: measured outputs are fed back up to sample
    `free`, and the model runs on its own from there. `initial` is each one's output before its
    start. `measured` is NaN where the output is missing.
    """

    signals: Floats
    measured: Floats
    segments: Ints
    initial: Floats


def assemble(terms: Sequence[Node], columns: Mapping[str, int]) -> Program:
    """The program of a sum. A signal that is not in `columns` is the model's own output."""
    code: list[int] = []
    values: list[float] = []

    def emit(node: Node) -> None:
        if type(node) is Call:
            for arg in node.args:
                emit(arg)
            code.extend((OPCODES[node.name], 0, 0))
            values.append(0.0)
        elif type(node) is Number:
            code.extend((CONSTANT if node.fixed else PARAMETER, 0, 0))
            values.append(node.value)
        elif type(node) is Signal:
            column = columns.get(node.name, len(columns))
            code.extend((INPUT if column < len(columns) else FEEDBACK, column, node.lag))
            values.append(0.0)

    for term in terms:
        emit(term)
    return Program(np.array(code, np.int64).reshape(-1, 3), np.array(values, float), len(terms))


def with_values(terms: Iterable[Node], values: Floats) -> tuple[Node, ...]:
    """`terms` with the numbers of their program's `values`."""
    remaining: Iterator[float] = iter(values.tolist())

    def rebuild(node: Node) -> Node:
        if type(node) is Call:
            node = Call(node.name, tuple([rebuild(arg) for arg in node.args]))
        value = next(remaining)
        return Number(value, node.fixed) if type(node) is Number else node

    return tuple([rebuild(term) for term in terms])


def extended(program: Program, others: Iterable[Program]) -> Program:
    """`program` followed by trees that are evaluated beside it but not summed."""
    code, values, _ = zip(program, *others, strict=True)
    return Program(np.concatenate(code), np.concatenate(values), program.terms)


def opened(program: Program) -> Program:
    """`program` reading past outputs from the signals, as it reads inputs: one step ahead."""
    code = program.code.copy()
    code[code[:, 0] == FEEDBACK, 0] = INPUT
    return program._replace(code=code)


def parameters(program: Program) -> Ints:
    """The nodes of the numbers that fitting may tune."""
    nodes: Ints = (program.code[:, 0] == PARAMETER).nonzero()[0]
    return nodes
