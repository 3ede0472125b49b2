"""What all the panels of one search share: its runner, the selection, undo and the locked data."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import workbench as wb
from widgets.runner import Runner
from workbench import storage
from workbench.search.population import Aims

PIN_LABELS = "ABCD"


@dataclass(frozen=True, eq=False)
class Pick:
    """A model that stands out, with its `scores` where the search has given it any."""

    model: wb.Model
    scores: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, models: wb.Population, row: int) -> Self:
        """The model at `row`."""
        return cls(models[row], dict(zip(models.aims.names, models.scores[row], strict=True)))


@dataclass(frozen=True, eq=False)
class Advice:
    """The search's recommendation after `generation`, or why it has none."""

    pick: Pick | None = None
    reasons: tuple[str, ...] = ()
    generation: int = 0
    archive: wb.Population | None = None


class Desk:
    """One search as the panels see it. `test` is the data that is locked away from it."""

    def __init__(self, search: wb.Search) -> None:
        self.search, self.runner = search, Runner(search)
        self.title = f"Model of {self.outputs}"
        self.test: wb.Dataset | None = None
        self.tested: tuple[wb.Model, ...] = ()
        self.selected: Pick | None = None
        self.pinned: tuple[Pick, ...] = ()
        self.advice = Advice()
        self.file: Path | None = None
        self._trail: list[Aims] = []  # the aims that undo and redo move along
        self._place, self._logged, self._undoing = -1, 0, threading.RLock()

    @classmethod
    def of(cls, search: wb.Search, test: wb.Dataset | None = None, title: str = "") -> "Desk":
        """The one desk of `search`."""
        if test and _roles(test) != _roles(search.data):
            raise ValueError(f"test= needs the search's inputs and output, but is a {test!r}.")
        if (desk := _DESKS.get(id(search))) is None:
            desk = _DESKS[id(search)] = cls(search)
        desk.test, desk.title = test or desk.test, title or desk.title
        return desk

    @classmethod
    def open(cls, path: storage.FilePath) -> "Desk":
        """The desk of a saved search, with all that `save` put beside it."""
        if not isinstance(search := wb.load(path), wb.Search):
            raise ValueError(f"{path} holds one model, not a search. Read it with workbench.load.")
        with storage.reading(path) as saved:
            kept = saved.get("panels", {})
            test = wb.Dataset.from_dict(kept["test"]) if kept.get("test") else None
            desk = cls.of(search, test, str(kept.get("title", "")))
            desk.tested = tuple(map(wb.Model.from_dict, kept.get("tested", ())))
            pinned = map(wb.Model.from_dict, kept.get("pinned", ()))
            desk.pinned = tuple(map(desk.pick, pinned))[: len(PIN_LABELS)]
        desk.file = storage.destination(path)
        return desk

    def save(self, path: storage.FilePath) -> None:
        """Write a file that `workbench.load` reads, and that also keeps the locked data."""
        kept = {
            "title": self.title,
            "test": self.test and self.test.to_dict(),
            "tested": [model.to_dict() for model in self.tested],
            "pinned": [pick.model.to_dict() for pick in self.pinned],
        }
        storage.write(path, "search", self.search.to_dict() | {"panels": kept})
        self.file = storage.destination(path)

    @property
    def outputs(self) -> str:
        """The names of the outputs, for a heading."""
        return ", ".join(self.search.data.outputs)

    @property
    def shown(self) -> Pick | None:
        """The selected model, or else the recommended one."""
        return self.selected or self.advice.pick

    def pick(self, model: wb.Model) -> Pick:
        """`model`, with its scores if the search holds it."""
        state = self.search.state
        models = state.archive.joined(state.population)
        row = next((row for row, each in enumerate(models) if each == model), None)
        return Pick(model) if row is None else Pick.of(models, row)

    def _rescored(self, pick: Pick) -> Pick:
        return Pick(pick.model, {**pick.scores, **self.pick(pick.model).scores})

    def toggle_pin(self, pick: Pick) -> None:
        """Keep `pick` for comparison, or let it go if it is kept."""
        others = tuple(each for each in self.pinned if each.model != pick.model)
        if len(others) == len(PIN_LABELS):
            raise ValueError(f"{len(others)} models are pinned already. Unpin one first.")
        self.pinned = (*others, pick) if others == self.pinned else others

    def advise(self) -> None:
        """Bring `advice` up to date, which may take seconds on long records."""
        state = self.search.state
        if len(state.archive) and state.archive is not self.advice.archive:
            if self.advice.archive and self.advice.archive.aims.names != state.aims.names:
                self.pinned = tuple(map(self._rescored, self.pinned))
                self.selected = self.selected and self._rescored(self.selected)
            try:
                chosen = self.search.recommend()
                pick, reasons = Pick(chosen.model, chosen.scores), chosen.reasons
            except ValueError as error:
                pick, reasons = None, (str(error),)
            self.advice = Advice(pick, reasons, state.generation, state.archive)

    def axis_label(self, objective: wb.Objective) -> str:
        """The label of `objective`, in this data's units."""
        data = self.search.data
        return objective.axis_label(objective.output_unit(data.outputs, data.units))

    def can_go(self, steps: int) -> bool:
        """Whether there are aims `steps` changes ahead, or back if it is negative."""
        with self._undoing:
            log = self.search.log
            for change in log[self._logged :]:
                if not self._trail or change.aims != self._trail[self._place]:
                    self._place += 1
                    self._trail[self._place :] = [change.aims]
            self._logged = len(log)
            return 0 <= self._place + steps < len(self._trail)

    def go(self, steps: int) -> None:
        """Undo (-1) or redo (1) a change of goals or objectives, whoever made it."""
        with self._undoing:
            if self.can_go(steps):
                aims = self._trail[self._place + steps]
                self.search.set_objectives(aims.ranked, aims.monitored, aims.goals)
                self._place += steps


def _roles(data: wb.Dataset) -> tuple[set[str], set[str]]:
    return {*data.inputs}, {*data.outputs}


_DESKS: WeakValueDictionary[int, Desk] = WeakValueDictionary()
