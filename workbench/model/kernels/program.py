"""What the kernels take: one step of a model as flat postfix arrays, and the rows to run it on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.model.expression.nodes import Call, Node, Number, Signal
from workbench.model.primitives import OPERATIONS, PRIMITIVES

OPCODES = {name: code for code, name in enumerate(OPERATIONS)}
FIRST_FILTER = len(PRIMITIVES)
PARAMETER, CONSTANT, TIED, INPUT, FEEDBACK, STARTED = range(-1, -7, -1)
ARITY = np.array([each.arity for each in OPERATIONS.values()] + [0] * 6)  # leaves from the end

UNDER_WAY = Signal("\0under way")
"""A signal that is 0 on a segment's first row, and 1 after it."""

LIMITS = {"at least": "max", "at most": "min"}
"""Operations that keep a state within its limits. The estimator takes their slope to be 1."""

_NO_RANGE = np.full((1, 2), np.nan)

LINE = np.dtype(
    [
        ("noise", np.float64),  # the deviation of the white noise that adds to the line
        ("start", np.float64),  # its value before the first row; NaN if it starts at rest
        ("guess", np.float64),  # where to look for its rest; NaN if nothing is known
        ("relative", np.int64),  # the output of whose size `noise` is a share, or -1
        ("anchor", np.int64),  # the output that measures it, or -1
        ("exact", np.bool_),  # whether that measurement has no noise of its own
        ("unscaled", np.bool_),  # whether `prior` is still to be scaled by the size of its start
    ],
    align=True,
)


class Program(NamedTuple):
    """Straight-line code: each line gives a signal from inputs, earlier lines and past values.

    `code` has a row (operation, column, lag) for each node of some postfix trees, and `values` the
    number at each node that is one. Each line is one tree, but the last is the sum of `terms`
    trees. Any further trees are evaluated beside it. The outputs are the last lines.

    `lines` has a `LINE` for each, and `ranges` each input's lowest and highest usual value, or NaN.
    `prior` is the covariance of the last lines about their start; earlier ones, such as the many
    stages of an integration, have none.
    """

    code: Ints
    values: Floats
    terms: int
    lines: Any
    prior: Floats
    ranges: Floats

    def with_trees(self, code: Ints, values: Floats, terms: int) -> "Program":
        """The program of other trees, for the same lines and inputs."""
        return tuple.__new__(Program, (code, values, terms, *self[3:]))  # the quickest way


class Records(NamedTuple):
    """Signals, a row for each input and then each output, and the segments in which they run.

    `segments` has a row (start, free, stop) for each: outputs are read up to sample `free`, and
    the model runs on its own from there. `initial` has each one's outputs before its start.
    `measured` has a row for each output, with NaN where it is missing. If `dense`, none is missing
    from a warm-up, so an exact one can simply take the place of the model's.
    """

    signals: Floats
    measured: Floats
    segments: Ints
    initial: Floats
    dense: bool

    @property
    def rows(self) -> int:
        """The number of samples."""
        return int(self.measured.shape[1])


def assemble(
    trees: Sequence[Node],
    columns: Mapping[str, int],
    like: Program,
    lines: Mapping[str, int] | None = None,
) -> Program:
    """The program of `trees`, for the lines and inputs of `like`.

    A signal that is not in `columns` is one of `lines`, or else the only line. Numbers of the same
    name are tied to the first of them.
    """
    code: list[int] = []
    values: list[float] = []
    firsts: dict[str, int] = {}

    def emit(node: Node) -> None:
        if type(node) is Call:
            for arg in node.args:
                emit(arg)
            op = OPCODES.get(node.name)
            code.extend((OPCODES[LIMITS[node.name]], 0, 1) if op is None else (op, 0, 0))
            values.append(0.0)
        elif type(node) is Number:
            if node.fixed:
                code.extend((CONSTANT, 0, 0))
            elif node.name and firsts.setdefault(node.name, len(values)) < len(values):
                code.extend((TIED, firsts[node.name], 0))
            else:
                code.extend((PARAMETER, 0, 0))
            values.append(node.value)
        elif type(node) is Signal:
            if node.name in columns:
                code.extend((INPUT, columns[node.name], node.lag))
            elif node.name == UNDER_WAY.name:
                code.extend((STARTED, 0, 0))
            else:
                code.extend((FEEDBACK, lines[node.name] if lines else 0, node.lag))
            values.append(0.0)

    for tree in trees:
        emit(tree)
    terms = len(trees) + 1 - len(like.lines)
    return like.with_trees(np.array(code, np.int64).reshape(-1, 3), np.array(values, float), terms)


def with_values(terms: Iterable[Node], values: Floats) -> tuple[Node, ...]:
    """`terms`, which hold no named numbers, with the numbers of their program's `values`."""
    remaining: Iterator[float] = iter(values.tolist())

    def rebuild(node: Node) -> Node:
        if type(node) is Call:
            node = Call(node.name, tuple([rebuild(arg) for arg in node.args]))
        value = next(remaining)
        return Number(value, node.fixed) if type(node) is Number else node

    return tuple([rebuild(term) for term in terms])


def extended(program: Program, others: Iterable[Program]) -> Program:
    """`program` followed by trees that are evaluated beside it but not summed."""
    every = (program, *others)
    code, values = [each.code for each in every], [each.values for each in every]
    return program.with_trees(np.concatenate(code), np.concatenate(values), program.terms)


def opened(program: Program) -> Program:
    """A program of one line, reading past outputs from the signals: one step ahead."""
    code = program.code.copy()
    code[code[:, 0] == FEEDBACK, :2] = INPUT, len(program.ranges)
    return program._replace(code=code, ranges=np.concatenate([program.ranges, _NO_RANGE]))


def parameters(program: Program) -> Ints:
    """The nodes of the numbers that fitting may tune."""
    nodes: Ints = (program.code[:, 0] == PARAMETER).nonzero()[0]
    return nodes
