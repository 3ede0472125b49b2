"""Exact derivatives of a free run, by its numbers and by its initial state.

Within each tree, the derivative by every node is carried down over whole columns. That leaves a
linear, time-varying recursion between the signals, which takes eight derivatives at a time.

A probe is a tree that is not in the model yet. Its column is the derivative by the weight w that
it would have at its site: as `site + w*probe`, or as `site*(1 + w*probe)` if it scales the site.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from workbench.arrays import Floats, Ints
from workbench.compiling import inline, part, routine, switch, unsigned, view
from workbench.model.kernels.lanes import LANES, add_scaled, flushed, read, splat, write
from workbench.model.kernels.machine import ADD, BLOCK, ONES, SLOT, Machine
from workbench.model.kernels.program import FEEDBACK, FIRST_FILTER, PARAMETER, TIED
from workbench.model.kernels.wiring import FIRST_SLOPE, SLOPES, Wiring, fill

WHOLE_MODEL = -1  # the site of a probe that would be a new term


def _over_column(slope: Callable[[float, float, float], float]) -> Callable[..., None]:
    def apply(result: Floats, above: Floats, a: Floats, b: Floats, value: Floats) -> None:
        for k in range(len(result)):
            result[k] = above[k] * slope(a[k], b[k], value[k])

    return inline(apply)


_chain = switch([_over_column(slope) for slope in SLOPES])


class Tape(NamedTuple):
    """Room for the derivatives of one machine.

    For each node, `links` has the address in `adjoints` of its owner's derivative by that node (or
    -1 if none is needed), and for a feedback also that of the slope that it adds to. `sources` has
    a row (column, signal, adjoint, address, address, is a filter's constant) for each direct effect
    on a signal, which is the product of the three. `edges` has a row (slope, tangent) for each
    signal and lag that a line reads, and `ends` the last of them for each line.

    `tangents` holds a block of one group of lanes for every signal, at its row of `places`, which
    also has its depth and its place in a row of `carried`: each group's past, between blocks.
    """

    links: Ints
    adjoints: Floats
    sources: Ints
    edges: Ints
    ends: Ints
    places: Ints
    tangents: Floats
    carried: Floats


@part
def prepare(machine: Machine, wiring: Wiring, free: Ints, sites: Ints, groups: int) -> Tape:
    """A tape for the numbers at nodes `free`, and for probes at `sites`: rows (node, scales)."""
    nodes, used, lines = machine.nodes, wiring.used, len(machine.lines)
    links, columns = np.zeros((used + 1, 2), np.int64), np.full(used, -1)  # the last is the model
    for j in range(len(free)):
        columns[free[j]] = j
    for i in range(used):
        node = nodes[i]
        live = len(sites) > 0 or node.op == FEEDBACK or node.op >= FIRST_FILTER
        if node.op == PARAMETER or node.op == TIED:
            live |= columns[node.column] >= 0
        elif node.op >= 0:
            live |= links[node.left, 0] == 0 or links[node.right, 0] == 0
        links[i, 0] = 0 if live else -1
    end, constants = SLOT, np.zeros(used, np.int64)
    for i in range(used - 1, -1, -1):
        node = nodes[i]
        for child in (node.left, node.right, node.last):
            if (
                node.op < 0
                or links[child, 0] != 0
                or (node.op >= FIRST_FILTER and child == node.left)
            ):
                continue
            constants[child] = node.op >= FIRST_FILTER
            links[child, 0] = links[i, 0] if node.op == ADD else end
            end += SLOT * (node.op != ADD)

    signals = lines
    for depth in wiring.depths[lines:]:
        signals += depth > 0  # a probe's filters need no tangents
    places, room, kept = np.empty((signals, 3), np.int64), 0, 0
    for s in range(signals):
        depth = wiring.depths[s] if s < lines else 2
        places[s, 0], places[s, 1], places[s, 2] = room + LANES * depth, depth, kept
        room, kept = places[s, 0] + LANES * (BLOCK + 1), kept + LANES * depth

    sources, count = np.zeros((used + len(sites), 6), np.int64), 0
    edges, ends, joined = np.empty((used, 2), np.int64), np.zeros(lines, np.int64), 0
    for i in range(used):
        node = nodes[i]
        if (node.op == PARAMETER or node.op == TIED) and columns[node.column] >= 0:
            source, count = sources[count], count + 1
            source[0], source[1], source[2] = columns[node.column], node.owner, links[i, 0]
            source[3], source[4], source[5] = ONES, ONES, constants[i]
        elif node.op == FEEDBACK:
            edge = ends[node.owner - 1] if node.owner else 0
            tangent = places[node.signal, 0] - LANES * node.lag
            while edge < joined and edges[edge, 1] != tangent:
                edge += 1
            if edge == joined:
                edges[edge, 0], edges[edge, 1], end, joined = end, tangent, end + SLOT, joined + 1
            links[i, 1] = edges[edge, 0]
        if node.owner < lines:
            ends[node.owner] = joined
    for j in range(len(sites)):
        source, site = sources[count + j], sites[j, 0]
        source[0], source[1] = len(free) + j, lines - 1 if site < 0 else nodes[site].owner
        source[2], source[3] = links[site, 0], nodes[wiring.roots[len(machine.summed) + j]].at
        source[4] = nodes[site].at if sites[j, 1] else ONES

    adjoints, sources = np.empty(end), sources[: count + len(sites)]
    fill(adjoints[:BLOCK], 1.0)
    return Tape(
        links,
        adjoints,
        sources,
        edges[:joined],
        ends,
        places,
        np.empty(room),
        np.empty((groups, kept)),
    )


@routine
def differentiate(machine: Machine, tape: Tape, values: Floats, count: int) -> None:
    """Carry each signal's derivative down to its live nodes, and gather the slopes of the edges."""
    nodes, memory, links = machine.nodes, machine.memory, tape.links
    for edge in tape.edges:
        fill(view(tape.adjoints, edge[0], count), 0.0)
    for i in range(len(links) - 2, -1, -1):
        node, above = nodes[i], view(tape.adjoints, links[i, 0], count)
        if node.op == FEEDBACK:
            slope = view(tape.adjoints, links[i, 1], count)
            for k in range(count):
                slope[k] += above[k]
        if node.op < 0 or node.op == ADD or links[i, 0] < 0:
            continue
        a = view(memory, nodes[node.left].at, count)
        filtering = node.op >= FIRST_FILTER
        first, second = (node.right, node.last) if filtering else (node.left, node.right)
        for side in range(1 if first == second else 2):
            child = second if side else first
            result = view(tape.adjoints, links[child, 0], count)
            if links[child, 0] >= 0 and filtering:
                # Moving a pole acts like this extra input to the filter.
                poles = node.poles
                scale = (1.0 - poles[0] - poles[1]) * values[nodes[child].column]
                d1, d2 = poles[2 + 2 * side] / scale, poles[3 + 2 * side] / scale
                z1, z2 = view(memory, node.at - 1, count), view(memory, node.at - 2, count)
                for k in range(count):
                    result[k] = d1 * (z1[k] - a[k]) + d2 * (z2[k] - a[k])
            elif links[child, 0] >= 0:
                b, value = view(memory, nodes[node.right].at, count), memory[node.at :]
                _chain(FIRST_SLOPE[node.op] + side, (result, above, a, b, value))


@routine
def _smooth(tape: Tape, node: Any, above: Floats, count: int, starting: bool) -> None:
    """Pass a filter's tangents through it, and on to its owner."""
    tangents, at, owner = tape.tangents, tape.places[node.signal, 0], tape.places[node.owner, 0]
    a1, a2 = node.poles[0], node.poles[1]
    gain, z1, z2 = 1.0 - a1 - a2, read(tangents, at - LANES), read(tangents, at - 2 * LANES)
    if starting:  # its rest moves with its argument
        z1, z2 = add_scaled(z1, 1.0, read(tangents, at)), add_scaled(z2, 1.0, read(tangents, at))
    for k in range(count):
        driven = add_scaled(add_scaled(splat(0.0), gain, read(tangents, at + LANES * k)), a2, z2)
        z1, z2 = add_scaled(driven, a1, z1), z1
        write(tangents, at + LANES * k, z1)
        here = owner + LANES * k
        write(tangents, here, add_scaled(read(tangents, here), above[k], z1))


@routine
def propagate(
    machine: Machine, tape: Tape, group: int, count: int, fed: int, starting: bool
) -> None:
    """Set the `tangents` of a block, for one group of lanes. The first `fed` are measured."""
    tangents, places, carried = tape.tangents, tape.places, tape.carried[group]
    adjoints, memory, edges = tape.adjoints, machine.memory, tape.edges
    for place in places:
        past = place[0] - LANES * place[1]
        for k in range(place[1]):
            write(tangents, past + LANES * k, read(carried, place[2] + LANES * k))
        fill(view(tangents, place[0], LANES * count), 0.0)
    for source in tape.sources:
        if source[0] // LANES == group:
            at, above = places[source[1], 0] + source[0] % LANES, adjoints[source[2] :]
            a, b = memory[source[3] :], memory[source[4] :]
            for k in range(count):
                tangents[unsigned(at + LANES * k)] += above[k] * a[k] * b[k]
            if starting and source[5]:  # a pole does not move the filter's rest
                tangents[at - LANES] -= above[0]
                tangents[at - 2 * LANES] -= above[0]
    for i in range(len(tape.links) - 1):
        if machine.nodes[i].op >= FIRST_FILTER:
            _smooth(tape, machine.nodes[i], adjoints[tape.links[i, 0] :], count, starting)

    for k in range(count if len(edges) else 0):
        edge = 0
        for line in range(len(tape.ends)):
            here = places[line, 0] + LANES * k
            total = read(tangents, here)
            for i in range(unsigned(edge), unsigned(tape.ends[line])):
                slope = adjoints[unsigned(edges[i, 0] + k)]
                total = add_scaled(total, slope, read(tangents, edges[i, 1] + LANES * k))
            write(tangents, here, total)
            edge = tape.ends[line]
        for line in range(len(tape.ends) if k < fed else 0):
            if machine.lines[line].exact:
                write(tangents, places[line, 0] + LANES * k, splat(0.0))
    for place in places:
        past = place[0] + LANES * (count - place[1])
        for k in range(place[1]):
            write(carried, place[2] + LANES * k, flushed(read(tangents, past + LANES * k)))
