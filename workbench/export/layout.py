"""Where exported code keeps each signal of a model's step, and what it calls it."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from workbench.model.expression.nodes import Signal, signals
from workbench.model.kernels.prior import state_prior
from workbench.model.kernels.wiring import wire
from workbench.model.lowering import ELAPSED
from workbench.model.model import Model
from workbench.model.step import Line

_STEM_LETTERS = 20  # with a prefix and a number, within the 32 that older controllers allow
_SPELT = {"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue", "ß": "ss", "ø": "o"}


class Column(NamedTuple):
    """An input or an output, of which `depth` past samples are read."""

    name: str
    stem: str
    depth: int


class Memory(NamedTuple):
    """A line of which `depth` past samples are read, and whose present value is `now[row]`.

    The estimator corrects the newest `size` of them, which stand from `place` in its state.
    """

    line: Line
    stem: str
    depth: int
    row: int
    place: int
    size: int
    filtered: bool
    unscaled: bool


class StateLayout:
    """The usual step of `model`, or with `elastic` the one whose length is an input.

    The first `memories` are the `resting` ones, whose start is found by a search for rest.
    `columns` has the Jacobian's column for all that the step reads: the estimator's `states`, then
    the `noises`, which make up its `width`, and then lags that are too old to be corrected.
    """

    def __init__(self, model: Model, elastic: bool = False) -> None:
        step, self.program = model.lowerings.lowered(None, model.lowerings.scheme(None), elastic)
        self.step, self.filters = step.unfiltered()
        self.elastic, depths, wiring = elastic, self.step.depths, wire(self.program)
        own = [name for name in self.step.places if not re.fullmatch("\0[0-9]+", name)]
        self.stems = _stems([*model.outputs, *model.inputs, *own, *model.values])
        self.name = f"model_{self.stems[model.output]}"
        self.inputs, self.outputs = (
            [Column(name, self.stems[name], depths.get(name, 0)) for name in names]
            for names in (model.inputs, model.outputs)
        )

        self._prior, unscaled = state_prior(self.program)
        places, signal = wiring.places.tolist(), [*step.places, *self.filters].index
        lines = [line for line in self.step.lines if depths.get(line.name)]
        lines.sort(key=lambda line: line.name in self.filters or not math.isnan(line.start))
        self.memories: list[Memory] = []
        for row, line in enumerate(lines):
            name, s = line.name, signal(line.name)
            where = depths[name], row, places[s], places[s + 1] - places[s]
            kind = name in self.filters, bool(unscaled[s])
            self.memories.append(Memory(line, self.stems[name], *where, *kind))
        self.hidden = [each for each in self.memories if each.line.name in model.hidden]
        self.resting = [m for m in self.memories if not m.filtered and math.isnan(m.line.start)]

        # Where the whole state is the last value of the one output, a measurement just replaces it.
        self.states, self.memory = len(self._prior), int(wiring.memory)
        replaced = self.states == len(self.outputs) == 1 and self.memories[0].line.exact
        self.estimates = self.states > 0 and not replaced
        self.noises = [line for line in step.lines if line.noise and self.estimates]
        self.width = self.states + len(self.noises)
        ordered = sorted(self.memories, key=lambda each: each.place)
        self._owners = [each for each in ordered for _ in range(each.size)]
        read = [Signal(m.line.name, lag + 1) for m in ordered for lag in range(m.size)]
        read += [Signal(line.name, -1) for line in self.noises]
        lagged = (each for each in signals(*self.step.trees) if each.lag)
        read += [each for each in lagged if each.name in self.step.places]
        self.columns = {each: column for column, each in enumerate(dict.fromkeys(read))}

    def spelt(self, signal: Signal) -> str:
        """The variable that holds an input, or the past of any signal."""
        if signal.name == ELAPSED:
            return "elapsed"
        stem = self.stems[signal.name]
        return f"past_{stem}[{signal.lag}]" if signal.lag else f"in_{stem}"

    def prior(self) -> Iterator[tuple[int, int, int, float, Memory, Memory]]:
        """The runs of equal covariance from the diagonal on: (row, from, to, value, both lines)."""
        owners = self._owners
        for i, row in enumerate(self._prior.tolist()):
            start = i
            for (value, owner), run in groupby(zip(row[i:], owners[i:], strict=True)):
                first, start = start, start + len(list(run))
                if value:
                    yield i, first, start, value, owners[i], owner


def _stems(names: Iterable[str]) -> dict[str, str]:
    """Words for the names that differ in more than case, which Structured Text ignores."""
    stems, taken = {}, set()
    for name in dict.fromkeys(names):
        spelt = unicodedata.normalize("NFC", name).translate(str.maketrans(_SPELT))
        letters = (c for c in unicodedata.normalize("NFKD", spelt) if not unicodedata.combining(c))
        words = re.findall("[A-Za-z0-9]+", "".join(letters))
        stem = plain = "_".join(words)[:_STEM_LETTERS].rstrip("_") or "signal"
        copies = 1
        while stem.lower() in taken:
            copies += 1
            stem = f"{plain}_{copies}"
        taken.add(stem.lower())
        stems[name] = stem
    return stems
