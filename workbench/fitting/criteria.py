"""How much a better fit says about new data, given what it cost in complexity."""

import math

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import kernel, routine
from workbench.fitting.constants import TUNING
from workbench.model.expression.nodes import Call, Node, Number, Signal, postfix
from workbench.model.kernels.program import (
    ARITY,
    FEEDBACK,
    FIRST_FILTER,
    INPUT,
    OPCODES,
    PARAMETER,
    Program,
)
from workbench.model.system import System

_MOST_WHITENING = 0.99
_MUL, _LINEAR = OPCODES["mul"], (OPCODES["add"], OPCODES["sub"], OPCODES["neg"])

# What each choice of structure counts for, beside a tuned number's 1.
_SIGNAL, _NONLINEARITY, _FILTER, _SLOWNESS, _INPUT, _LAG_GAP = 0.2, 1.0, 0.5, 0.5, 1.0, 0.5


@routine
def _novelty(code: Ints, node: int) -> float:
    """The cost of the signal at `node` if its input is new, or its lag far from a shorter one."""
    op, column, lag = code[node, 0], code[node, 1], code[node, 2]
    below, new_input = (0 if op == FEEDBACK else -1), op == INPUT
    for i in range(len(code)):
        if code[i, 0] == op and code[i, 1] == column:
            if i < node and code[i, 2] == lag:
                return 0.0
            new_input &= i >= node
            below = code[i, 2] if below < code[i, 2] < lag else below
    return (_INPUT if new_input else 0.0) + _LAG_GAP * math.log(lag - below)


def complexity(program: Program, count: int) -> float:
    """The tuned numbers, plus a charge for each choice of structure, for those fit the data too.

    A filter costs more if it is slow for a record of `count` samples: it could be fitting drift.
    """
    return _complexity(program.code, program.values, count)  # a kernel takes arrays quickest


@kernel
def _complexity(code: Ints, values: Floats, count: int) -> float:
    total, depth = 0.0, 0
    varies = np.empty(len(code), np.bool_)
    for i in range(len(code)):
        op = code[i, 0]
        depth -= ARITY[op]
        if op == PARAMETER:
            total += 1.0
        elif op in (INPUT, FEEDBACK):
            total += _SIGNAL + _novelty(code, i)
        elif op >= FIRST_FILTER:
            total += _FILTER + _SLOWNESS * math.log(1 + 10 * values[i + 1 - ARITY[op]] / count)
        elif (
            op >= 0 and op not in _LINEAR and (op != _MUL or (varies[depth] and varies[depth + 1]))
        ):
            total += _NONLINEARITY
        varies[depth] = op >= 0 or op in (INPUT, FEEDBACK)
        depth += 1
    return total


def written_complexity(system: System) -> float:
    """About what `complexity` would charge for a system as it is written, not as lowered.

    Of a template's trees, only those that were found count.
    """
    trees = [each.body for each in system.parts.values()]
    trees = trees or [tree for each in system.equations for tree in each.trees]
    return system.parameters + sum(map(_charge, postfix(trees)))


def _charge(node: Node) -> float:
    match node:
        case Call("add" | "sub" | "neg") | Number():
            return 0.0
        case Call("mul", (Number(), _)) | Call("mul" | "div", (_, Number())):
            return 0.0
        case Call("max", (Signal(), Number(0.0, True))):  # which only guards a root
            return _SIGNAL
    return _SIGNAL if isinstance(node, Signal) else _NONLINEARITY


def whitening(correlation: float) -> float:
    """The ρ of the filter 1 - ρq⁻¹ that whitens errors of this lag-one correlation."""
    return min(max(correlation, 0.0), _MOST_WHITENING)


def whitened_variance(variance: float, correlation: float) -> float:
    """What `whitening` leaves of the variance of such errors."""
    rho = whitening(correlation)
    return variance * (1 - 2 * rho * correlation + rho**2)


def rate(count: int) -> float:
    """What a unit of complexity adds to the log variance of `count` innovations: Schwarz's rate."""
    return math.log(count) / count


def whitened_rate(count: int, correlation: float) -> float:
    """What a unit of complexity adds to the log variance of `count` whitened errors.

    It is the Bayesian information criterion's rate, raised because a search tries so many models,
    and more so for correlated errors, which one pole never whitens fully.
    """
    return (TUNING.caution + whitening(correlation)) * math.log(count) / count


def plain_rate(count: int, correlation: float) -> float:
    """The same for errors as they are, counted by the independent ones that they are worth."""
    rho = whitening(correlation)
    worth = max(count * (1 - rho) / (1 + rho), min(count, TUNING.least_worth * math.sqrt(count)))
    return TUNING.caution * math.log(worth) / worth
