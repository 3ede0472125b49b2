"""Where a step comes to rest while its inputs are held, and how it answers small changes there."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.arrays import Flags, Floats, Ints
from workbench.caching import cached
from workbench.model.kernels.program import (
    FEEDBACK,
    FIRST_FILTER,
    INPUT,
    OPCODES,
    TIED,
    Program,
    Records,
)
from workbench.model.kernels.settling import NEUTRAL, settle, slopes
from workbench.model.kernels.wiring import wire

_FURTHER = (0.0, *(sign * 10.0**power for power in range(7) for sign in (1, -1)))


def remembered(program: Program) -> Flags:
    """Which lines are read at an earlier sample."""
    code, found = program.code, np.zeros(len(program.lines), bool)
    found[code[(code[:, 0] == FEEDBACK) & (code[:, 2] > 0), 1]] = True
    return found


def resting_guesses(program: Program) -> list[float]:
    """Where to look for a steady state: at any level c that stands as `y - c`, then further out."""
    ops = program.code[:, 0]
    signs = (ops[2:] == OPCODES["sub"]) * 1.0 - (ops[2:] == OPCODES["add"])
    found = (ops[:-2] == FEEDBACK) & (ops[1:-1] >= TIED) & (ops[1:-1] < 0) & (signs != 0)
    return list(dict.fromkeys([*(signs * program.values[1:-1])[found].tolist()[:8], *_FURTHER]))


def rest(program: Program, inputs: Floats, near: Floats, unknowns: Flags) -> tuple[Floats, Flags]:
    """The lines at rest for each column of `inputs`, and whether they rest: [point, line], [point].

    Only the `unknowns` move. The search begins `near` some levels, or where those are NaN from each
    line's guess, and then goes further out.
    """
    others = np.array(resting_guesses(program))
    near = np.where(np.isnan(near), program.lines["guess"], near)
    guesses = np.repeat(near[:, None], 1 + len(others), axis=1)
    guesses[:, 1:, unknowns] = others[:, None]
    guesses[np.isnan(guesses)] = others[0]
    return settle(program, np.ascontiguousarray(inputs), guesses, np.flatnonzero(unknowns))


def anchored(program: Program, outputs: Floats) -> Floats:
    """Each line as measured by these `outputs`, or else its stated start, or NaN: [point, line]."""
    anchors = program.lines["anchor"]
    # Indexing would give Fortran order, for which every kernel would be compiled again.
    measured = np.where(anchors >= 0, outputs.take(anchors, axis=1), np.nan)
    measured -= program.lines["offset"]
    return np.where(np.isnan(measured), program.lines["start"], measured)


def starts(program: Program, records: Records) -> Floats:
    """Each segment's lines before its first row."""
    if len(program.lines) == 1 and not math.isnan(sum(records.initial.ravel().tolist())):
        return records.initial
    return settled_starts(program, records)[0]


def settled_starts(program: Program, records: Records) -> tuple[Floats, Flags]:
    """The `starts`, and whether anything settles them.

    A line starts as measured, or else as stated, or else at rest for the first inputs. If the
    whole has no rest, as with an integrator, the others rest with the measured lines held.
    """
    found = np.ones(len(records.segments), bool)
    known, stateful = anchored(program, records.initial), remembered(program)
    if not (open_ := np.flatnonzero((np.isnan(known) & stateful).any(axis=1))).size:
        return np.nan_to_num(known), found
    inputs, near = records.signals[: len(program.ranges), records.segments[open_, 0]], known[open_]
    unknowns = stateful & np.isnan(program.lines["start"])
    levels, rests = rest(program, inputs, near, unknowns)
    for pattern in np.unique(np.isnan(near[~rests]) & stateful, axis=0):
        again = ~rests & ((np.isnan(near) & stateful) == pattern).all(axis=1)
        if (pattern != unknowns).any():
            levels[again], rests[again] = rest(program, inputs[:, again], near[again], pattern)
    known[open_] = np.where(np.isnan(near), levels, near)
    found[open_] = rests | ~np.isnan(records.initial[open_]).all(axis=1)
    return np.nan_to_num(known), found


class Slopes(NamedTuple):
    """The `values` of the signals, [point, signal], and their `jacobians` by what the step reads.

    `reads` has a row (is an input, input or signal, lag) for each column of those.
    """

    values: Floats
    jacobians: Floats
    reads: Ints

    def transition(self, signals: int) -> tuple[Floats, Floats, Ints]:
        """(following, now, states) for the pasts of the first so many signals, and of no input.

        For each point, `following` maps the state to the next one, and `now` maps it to the
        signals. `states` has a row (signal, lag) for each.
        """
        own = (self.reads[:, 0] == 0) & (self.reads[:, 1] < signals)
        depths = dict(self.reads[own, 1:].tolist())
        states = [(s, lag) for s, depth in depths.items() for lag in range(1, depth + 1)]
        now = np.zeros((*self.values.shape, len(states)))
        now[..., [states.index(tuple(read)) for read in self.reads[own, 1:].tolist()]] = (
            self.jacobians[..., own]
        )
        following = np.tile(np.eye(len(states), k=-1), (len(now), 1, 1))
        following[:, [states.index((s, 1)) for s in depths]] = now[:, list(depths)]
        return following, now, np.array(states, np.int64).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class SteadyStates:
    """A program's lines at the `levels` where each column of `inputs` holds them.

    Where they have no rest, as an integrator has not, the levels are those that the search for one
    began from. The last `count` lines are the outputs.
    """

    program: Program
    count: int
    inputs: Floats
    levels: Floats
    rests: Flags

    @classmethod
    def of(cls, program: Program, inputs: Floats, near: Floats) -> "SteadyStates":
        """The steady states that lie `near` some outputs, [point, output], which may be NaN."""
        inputs = np.ascontiguousarray(inputs)
        levels, rests = rest(program, inputs, anchored(program, near), remembered(program))
        return cls(program, near.shape[1], inputs, levels, rests)

    def slopes(self, held: bool) -> Slopes:
        """The step's derivatives. If `held`, filters pass on what they are given."""
        program, wiring = self.program, wire(self.program)
        ops, lags, sources = program.code[:, 0], program.code[:, 2], wiring.nodes["signal"]
        nodes = np.flatnonzero((ops == INPUT) | ((ops == FEEDBACK) & (lags > 0)))
        wanted = [(node, 0, ops[node] == INPUT, sources[node], lags[node]) for node in nodes]
        for node in () if held else np.flatnonzero(ops >= FIRST_FILTER):
            wanted += [
                (node, n, 0, sources[node], n + 1) for n in range(wiring.depths[sources[node]])
            ]
        table = np.array(wanted, np.int64).reshape(-1, 5)
        reads, columns = np.unique(table[:, 2:], axis=0, return_inverse=True)
        slots = np.full((len(ops), 2), -1)
        slots[table[:, 0], table[:, 1]] = columns
        return Slopes(*slopes(program, self.inputs, self.levels, slots, len(reads), held), reads)

    @cached
    def _held(self) -> Slopes:
        return self.slopes(True)

    @property
    def shown(self) -> slice:
        """The lines that are the outputs."""
        return slice(len(self.program.lines) - self.count, len(self.program.lines))

    @property
    def outputs(self) -> Floats:
        """The steady-state outputs, [point, output], or NaN where there are none."""
        values = self._held.values[:, self.shown]
        return np.where(self.rests[:, None] & np.isfinite(values), values, np.nan)

    @cached
    def gains(self) -> Floats:
        """The change of each steady-state output for a unit of each input: [point, output, input].

        Where an output never rests, its gain is infinite, with the sign of the way it is driven.
        """
        (values, jacobians, reads), states = self._held, np.flatnonzero(remembered(self.program))
        by_state = (reads[:, :1] == 0) & (reads[:, 1:2] == states)
        by_input = (reads[:, :1] == 1) & (reads[:, 1:2] == np.arange(len(self.inputs)))
        defined = np.isfinite(jacobians.sum(axis=(1, 2)) + values.sum(axis=1))
        jacobians = np.where(defined[:, None, None], jacobians, 0.0)
        feedback, drive = jacobians @ by_state, jacobians @ by_input
        drive[np.abs(drive) <= 1e-12 * (np.abs(jacobians) @ by_input)] = 0.0
        leak = np.eye(len(states)) - feedback[:, states]
        modes = np.linalg.eigvals(leak)
        neutral = (np.abs(modes) <= NEUTRAL).any(axis=1)
        growth = -modes.real.min(axis=1, initial=0.0, where=modes.imag == 0)
        settles = self.rests & ~neutral

        def damped(by: float) -> Floats:
            shift = np.where(settles, 0.0, by + growth)[:, None, None] * np.eye(len(states))
            moves = np.linalg.solve(leak + shift, drive[:, states])
            gains: Floats = feedback[:, self.shown] @ moves + drive[:, self.shown]
            return gains

        gains = damped(0.1 * NEUTRAL)
        if not settles.all():  # beside an integrator, an output that it does not reach has a gain
            bounded = np.abs(gains) <= 1.5 * np.abs(damped(0.2 * NEUTRAL))
            finite = settles[:, None, None] | (
                bounded & (neutral & (growth <= NEUTRAL))[:, None, None]
            )
            gains = np.where(finite | (gains == 0), gains, np.copysign(np.inf, gains))
        return np.where(defined[:, None, None], gains, np.nan)

    @property
    def radius(self) -> float:
        """The size of the largest pole at any of the points, the filters' poles included."""
        following = self._held.transition(len(self.program.lines))[0]
        if not (np.isfinite(following).all() and np.isfinite(self._held.values).all()):
            return math.inf
        distinct = following[:1] if (following == following[0]).all() else following
        wiring = wire(self.program)
        filters = wiring.nodes[wiring.nodes["op"] >= FIRST_FILTER]
        decays = np.exp(-1 / self.program.values[filters["right"]])
        return float(np.abs([*np.linalg.eigvals(distinct).flat, *decays]).max(initial=0.0))
