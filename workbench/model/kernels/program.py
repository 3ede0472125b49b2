"""What the kernels take: one step of a model as flat postfix arrays, and the rows to run it on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.model.expression.nodes import Call, Node, Number, Signal, postfix
from workbench.model.primitives import OPERATIONS, PRIMITIVES

OPCODES = {name: code for code, name in enumerate(OPERATIONS)}
FIRST_FILTER = len(PRIMITIVES)
PARAMETER, CONSTANT, TIED, INPUT, FEEDBACK, STARTED = range(-1, -7, -1)
ARITY = np.array([each.arity for each in OPERATIONS.values()] + [0] * 6)  # leaves from the end

UNDER_WAY = Signal("\0under way")
"""A signal that is 0 on a segment's first row, and 1 after it."""

LIMITS = {"at least": "max", "at most": "min"}
"""Operations that keep a state within its limits. The estimator takes their slope to be 1."""

_ROWS = {name: (op, 0, 0) for name, op in OPCODES.items()}
_ROWS |= {name: (OPCODES[op], 0, 1) for name, op in LIMITS.items()}
_new = tuple.__new__  # makes a named tuple in half the time that its class takes
_NO_RANGE, _NONE = np.full((1, 2), np.nan), np.empty(0)

ROUNDING = 1e-6
"""The share of its scale below which an absolute error is rounded off to a square."""

LINE = np.dtype(
    [
        ("noise", np.float64),  # the deviation of the white noise that adds to the line
        ("start", np.float64),  # its value before the first row; NaN if it starts at rest
        ("guess", np.float64),  # where to look for its rest; NaN if nothing is known
        ("offset", np.float64),  # what its measurement adds to it, on average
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

    @property
    def has_filters(self) -> bool:
        """Whether any node is a filter."""
        return bool(max(self.code[:, 0].tolist()) >= FIRST_FILTER)

    def with_trees(self, code: Ints, values: Floats, terms: int) -> "Program":
        """The program of other trees, for the same lines and inputs."""
        return _new(Program, (code, values, terms, *self[3:]))


class Records(NamedTuple):
    """Signals, a row for each input and then each output, and the segments in which they run.

    `segments` has a row (start, free, stop) for each: outputs are read up to sample `free`, and
    the model runs on its own from there. `initial` has each one's outputs before its start.
    `measured` has a row for each output, with NaN where it is missing. If `dense`, none is missing
    from a warm-up, so an exact one can simply take the place of the model's.

    A fit multiplies each row's errors by its `weights`, if there are any. With `scales`, one for
    each output, it minimises the absolute errors times those, and not the squared errors.
    """

    signals: Floats
    measured: Floats
    segments: Ints
    initial: Floats
    dense: bool
    weights: Floats = _NONE
    scales: Floats = _NONE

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
    for node in postfix(trees):
        value = 0.0
        if type(node) is Call:
            code += _ROWS[node.name]
        elif type(node) is Number:
            value, fixed, name = node
            if fixed:
                code += CONSTANT, 0, 0
            elif name and firsts.setdefault(name, len(values)) < len(values):
                code += TIED, firsts[name], 0
            else:
                code += PARAMETER, 0, 0
        elif type(node) is Signal:
            name, lag = node
            if name in columns:
                code += INPUT, columns[name], lag
            elif name == UNDER_WAY.name:
                code += STARTED, 0, 0
            else:
                code += FEEDBACK, lines[name] if lines else 0, lag
        values.append(value)
    terms = len(trees) + 1 - len(like.lines)
    return like.with_trees(np.array(code, np.int64).reshape(-1, 3), np.array(values, float), terms)


def with_values(terms: Iterable[Node], values: Floats) -> tuple[Node, ...]:
    """`terms`, which hold no named numbers, with the numbers of their program's `values`."""
    remaining = iter(values.tolist())
    return tuple([_rebuilt(term, remaining) for term in terms])


def _rebuilt(node: Node, values: Iterator[float]) -> Node:
    if type(node) is Call:
        node = _new(Call, (node.name, tuple([_rebuilt(arg, values) for arg in node.args])))
    value = next(values)
    return _new(Number, (value, node.fixed, "")) if type(node) is Number else node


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
