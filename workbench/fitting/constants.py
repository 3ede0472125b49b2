"""The numbers by which the default method is tuned, in one record.

They were chosen on the development suite, and are the same for all data. To see what one is worth,
run `python -m benchmarks.accuracy SUITE --set NAME=VALUE`. What only shapes a random draw stands
beside that draw.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    """Risks, costs and gains are in units of the log of a variance."""

    # The effort for state equations: half, give or take `lean` once their risk leads by `lead`.
    lean: float = 0.38
    lead: float = 0.5
    sums_a_system: int = 5  # children of one line that take as long as one of state equations

    # A climb.
    least_gain: float = 1e-3
    tolerance: float = 2e-4  # the share of the loss that a step of a fit must promise
    kick: float = 0.5  # the most by which a first step may raise the cost

    # State equations.
    system_fits: int = 48
    system_iterations: int = 8
    restarts: float = 0.25  # the share of new lines of descent that begin from a known model
    whitened: float = 0.4  # the share that fit the error under its disturbance
    coarse: float = 0.75  # the share that take a coarser step, where the data allows one
    probes: int = 24
    shapes: int = 10
    coarse_rows: int = 300  # the least that a coarser step leaves: in all,
    coarse_memory: int = 11  # and in an output's memory
    smooth_memory: int = 8  # rows, from which the midpoint rule is accurate enough to search with

    # Sums.
    sum_fits: int = 16
    sum_iterations: int = 6
    front: float = 0.2  # the share of children that are bred for the front,
    steered_front: float = 0.5  # and that share under goals
    kicks: float = 0.15  # the share of climbs that begin with a kick
    island_size: int = 5
    island_patience: int = 8  # generations
    island_floor: float = 0.3  # the weight of an island that is far behind,
    island_gap: float = 0.3  # and the risk by which that is measured

    # Written systems.
    runners: int = 12  # lines that race to be a founder
    further: float = 0.5  # the share of new lines of descent that go on from a model, more cheaply
    cheapest: float = 0.1  # the least share of the price that a climb pays,
    closing: int = 12  # until its last fits

    # The choice.
    caution: float = 1.3  # times Schwarz's price of complexity, in a climb or if no model is right
    least_worth: float = 2.5  # times √N: the fewest independent errors that N correlated ones make
    agreement: float = 0.4  # the risk by which a model's say in the consensus then falls by e
    readable: float = 0.15  # what state equations may lag a sum by in a hedge, and be preferred
    bad_start: float = 3.0  # times the error from the fitted start, past which a risk rises too
    stress: float = 1.15  # times the inputs' amplitude, which a model must bear


TUNING = Tuning()
