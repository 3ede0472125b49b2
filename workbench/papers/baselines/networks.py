"""The thesis's neural networks as baselines (Hinchliffe 2001, sections 4.4.1 and 5.5.1)."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.checks import whole_number
from workbench.data import Aligned, Dataset, Tables, align
from workbench.papers.baselines import backpropagation, filter_network
from workbench.papers.baselines.filter_network import Samples

STEADY_EPOCHS = 10_000
DYNAMIC_EPOCHS = 200


@dataclass(frozen=True, eq=False)
class Connections:
    """How a table's columns reach a network: shifted by `delay`, less `low`, over `span`."""

    inputs: tuple[str, ...]
    output: str
    dynamic: bool
    time: str | None
    period: float | None
    delay: int
    low: Floats
    span: Floats

    def align(self, table: Tables | Dataset) -> Aligned:
        """Gather the network's columns, and refuse data with another sample period."""
        if isinstance(table, Dataset):
            aligned = replace(table.aligned, signals=table.signals[self._order(table)])
        else:
            aligned = align(table, self.inputs, self.output, dynamic=self.dynamic, time=self.time)
        aligned.check_period(self.period)
        return aligned

    def record(self, aligned: Aligned) -> Samples:
        """Scale the signals and delay the inputs; history before a segment repeats its start."""
        signals = np.ascontiguousarray((aligned.signals - self.low[:, None]) / self.span[:, None])
        for start, stop in pairwise(aligned.bounds if self.delay else ()):
            earlier = np.maximum(np.arange(start, stop) - self.delay, start)
            signals[:-1, start:stop] = signals[:-1, earlier]
        return Samples(signals, aligned.bounds)

    def _order(self, data: Dataset) -> list[int]:
        names, needed = (*data.inputs, data.output), (*self.inputs, self.output)
        if missing := [name for name in needed if name not in names]:
            raise ValueError(f"The Dataset lacks {missing[0]!r}; give it the network's columns.")
        if data.dynamic != self.dynamic:
            raise ValueError(f"This network needs a Dataset with dynamic={self.dynamic}.")
        return [names.index(name) for name in needed]


@dataclass(frozen=True, eq=False)
class Network:
    """A trained network with one hidden layer of tanh units, each filtered if it is dynamic.

    `history` has a row for each epoch, with 0 for the start: `flops` is the estimated number of
    floating-point operations spent on the training rows so far (one for each operator or function),
    and `train` and `validation` are RMS errors on the [0, 1] scale of the training output.
    """

    hidden: int
    wiring: Connections = field(repr=False)
    weights: Floats = field(repr=False)
    history: pd.DataFrame = field(repr=False)

    @property
    def epoch(self) -> int:
        """The epoch whose weights were kept: that of the lowest training + validation RMS."""
        return int((self.history["train"] + self.history["validation"]).argmin())

    @property
    def flops(self) -> float:
        """The estimated floating-point operations of the whole training run."""
        return float(self.history["flops"].iloc[-1])

    def simulate(self, table: Tables | Dataset, warmup: int = 0) -> pd.Series:
        """The output from the inputs alone, in the user's units and on the table's index.

        The first `warmup` measured outputs of each dynamic segment come back as measured. They do
        not affect later rows, since the filters start at rest and never see the output.
        """
        whole_number("warmup", warmup, least=0)
        wiring = self.wiring
        aligned = wiring.align(table)
        signals, bounds = wiring.record(aligned)
        if wiring.dynamic:
            scaled = filter_network.respond(self.weights, signals, bounds, False)[0]
        else:
            scaled = backpropagation.respond(self.weights, signals)[0]
        output, measured = wiring.low[-1] + wiring.span[-1] * scaled, aligned.signals[-1]
        for start, stop in pairwise(bounds if wiring.dynamic else ()):
            head = slice(start, min(start + warmup, stop))
            np.copyto(output[head], measured[head], where=~np.isnan(measured[head]))
        return aligned.series(output, wiring.output)

    def predict(self, table: Tables | Dataset, horizon: int = 1) -> pd.Series:
        """The output `horizon` steps ahead, which is the free run: no output is fed back."""
        whole_number("horizon", horizon, least=1)
        return self.simulate(table)


def fit_network(
    train: Dataset,
    validation: Dataset,
    hidden: int = 5,
    seed: int = 0,
    *,
    epochs: int | None = None,
    delay: int = 0,
) -> Network:
    """Train a feedforward network on steady-state data, or a filter-based one on dynamic data.

    The thesis leaves open which rows set the [0, 1] scaling and when training ends. Here the
    training rows set it, and training ends after `epochs`.

    Args:
        train: The rows that the weights are fitted to.
        validation: Rows that only choose which epoch is kept, as in the thesis. Judge the network
            on a third set.
        hidden: The number of hidden units.
        seed: Fixes the starting weights.
        epochs: By default 10,000 of back-propagation, or at most 200 of Levenberg-Marquardt.
        delay: A known dead time in samples to remove from every input (section 5.5.3).
    """
    for name, data in {"train": train, "validation": validation}.items():
        if not isinstance(data, Dataset):
            raise ValueError(f"{name} must be a Dataset, not a {type(data).__name__}.")
        if data.outputs[1:]:
            raise ValueError(f"A network has one output. Pass it data.only({data.output!r}).")
    if epochs is None:
        epochs = DYNAMIC_EPOCHS if train.dynamic else STEADY_EPOCHS
    whole_number("hidden", hidden, least=1)
    for name, count in {"seed": seed, "epochs": epochs, "delay": delay}.items():
        whole_number(name, count, least=0)
    if not train.inputs:
        raise ValueError("A network never sees past outputs, so it needs at least one input.")
    if delay and not train.dynamic:
        raise ValueError("Steady-state data has no delay to remove; leave delay at 0.")

    low, high = np.nanmin(train.signals, axis=1), np.nanmax(train.signals, axis=1)
    span = np.where(high > low, high - low, 1.0)
    wiring = Connections(
        train.inputs, train.output, train.dynamic, train.time, train.period, delay, low, span
    )
    fitted, held_out = (wiring.record(wiring.align(data)) for data in (train, validation))
    if np.isnan(held_out.signals[-1]).all():
        raise ValueError(f"validation has no measured {train.output!r}; give it the same output.")
    start = starting_weights(len(train.inputs), hidden, train.dynamic, np.random.default_rng(seed))
    if train.dynamic:
        weights, history = filter_network.train(start, fitted, held_out, epochs)
    else:
        weights, history = backpropagation.train(
            start, _measured_rows(fitted), _measured_rows(held_out), epochs
        )
    table = pd.DataFrame(history, columns=["flops", "train", "validation"]).rename_axis("epoch")
    return Network(hidden, wiring, weights, table)


def starting_weights(inputs: int, hidden: int, dynamic: bool, rng: np.random.Generator) -> Floats:
    """Nguyen and Widrow's start, which spreads the units' steep regions over inputs in [0, 1].

    Output weights start in [-0.5, 0.5] and the output's bias at 0.5.
    """
    length = 0.7 * hidden ** (1 / inputs)
    slopes = rng.uniform(-1, 1, (hidden, inputs))
    slopes *= length / np.linalg.norm(slopes, axis=1, keepdims=True)
    biases = rng.uniform(-length, length, hidden)
    # Their rule is for inputs in [-1, 1], which is 2 u - 1.
    columns = [2 * slopes, biases - slopes.sum(axis=1), rng.uniform(-0.5, 0.5, hidden)]
    if dynamic:
        poles = rng.uniform(*filter_network.FIRST_POLES, hidden)
        columns.append(np.log(poles / (1 - poles)))
    return np.append(np.column_stack(columns), 0.5)


def _measured_rows(record: Samples) -> Floats:
    return record.signals.compress(~np.isnan(record.signals[-1]), axis=1)
