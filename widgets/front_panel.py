"""The panel that shows the front as it moves, and as it was."""

import bisect
import math
from collections import deque
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import workbench as wb
from widgets import figures, redrawing
from widgets.canvas import FrontPlot
from widgets.desk import PIN_LABELS, Desk, Pick
from widgets.goals_panel import LIMIT, set_goal
from widgets.panel import Panel
from workbench.arrays import Floats
from workbench.search.population import Aims, brief
from workbench.search.state import Milestone

_POPULATION, _ARCHIVE, _PREFERABLE = range(3)
_FRAMES_IN_FLIGHT = 30
_MOST_MARKS = 100
_TIP_CHARACTERS, _TIP_LINE = 400, 100


class Sent:
    """The models of the last few frames: a click comes back some generations late."""

    def __init__(self) -> None:
        self._frames: deque[tuple[int, wb.Population]] = deque(maxlen=_FRAMES_IN_FLIGHT)

    def number(self, models: wb.Population) -> int:
        """Remember `models`, and give the number by which the browser will name them."""
        number = self._frames[-1][0] + 1 if self._frames else 0
        self._frames.append((number, models))
        return number

    def pick(self, number: int, row: int) -> Pick:
        """The model at `row` of an earlier frame."""
        if (models := dict(self._frames.copy()).get(number)) is None:
            raise ValueError("The front has moved on since. Click again, or pause the search.")
        return Pick.of(models, row)


class FrontPanel(Panel):
    """Population, archive and preferable set, with goals to drag and a slider through the past.

    `x` and `y` name the objectives to start on. Otherwise three or more ranked objectives start
    as the trade-off graph.
    """

    def __init__(
        self, search: wb.Search | None, x: str | None = None, y: str | None = None
    ) -> None:
        super().__init__(search, "wb-card wb-front")
        self._sent, self._past, self._moves = Sent(), dict[Desk, Milestone](), 0
        actions: dict[str, Any] = {
            "move_goal": self._move_goal,
            "select": self._select,
            "replay": self._replay,
        }
        answers = {name: self._action(work) for name, work in actions.items()}
        self.plot = FrontPlot(answers | {"describe": self._describe})
        if chosen := {axis: name for axis, name in {"x": x, "y": y}.items() if name}:
            for name in chosen.values():
                self.search.archive.column(name)  # names the objectives that there are
            self.plot.view = chosen | {"chart": "front"}
        self._lay_out(self.plot, self.note)
        self._keep_drawn(redrawing.FRAMES, self._draw, 0.1, self._needs)
        self._keep_advised()

    def picture(self) -> Figure:
        """The front on the axes that are shown."""
        if not len(self.search.archive):
            return figures.notice("The search has not run yet.")
        figure = figures.blank(4.0)
        figures.front(self._desk, figure, self.plot.view)
        return figures.titled(figure, f"{self._desk.title}, generation {self.search.generation}")

    def _needs(self) -> object:
        desk = self.desk
        return desk and (desk.selected, desk.pinned, desk.advice, self._past, self._moves)

    def _move_goal(self, name: str, priority: int, value: float | None) -> None:
        try:
            set_goal(self.search, name, priority, value, priority)
        finally:
            self._moves += 1  # the handle waits for this answer, even if the goal was refused

    def _select(self, number: int, row: int) -> None:
        self._desk.selected = self._sent.pick(number, row)

    def _describe(self, number: int, row: int) -> None:
        try:
            lines = brief(self._sent.pick(number, row).model, 3)
        except ValueError:
            lines = [""]
        room = max(_TIP_CHARACTERS // len(lines), _TIP_LINE)
        equation = "\n".join(line[:room] + "…" * (len(line) > room) for line in lines)
        self.plot.send({"number": number, "row": row, "equation": equation})

    def _replay(self, generation: int | None) -> None:
        later = (each for each in self.search.timeline if each.generation >= (generation or 0))
        milestone = None if generation is None else next(later, None)
        self._past = {self._desk: milestone} if milestone else {}

    def _draw(self) -> None:
        if not (desk := self.desk):
            return
        moves = self._moves  # read before the state, so that the state is no older
        state, past = desk.search.state, self._past.get(desk)
        archive, aims = state.archive, past.aims if past else state.aims
        models = archive.joined(state.population)
        kinds = np.full(len(models), _POPULATION, np.uint8)
        if past:  # today's archive stays behind it, which also keeps the axes still
            scores = np.vstack([_on(aims, archive), past.scores])
            kinds = np.array([_ARCHIVE] * len(archive) + [_PREFERABLE] * len(past.scores), np.uint8)
        elif len(scores := models.scores):
            kinds[: len(archive)] = np.where(archive.ranks == 0, _PREFERABLE, _ARCHIVE)
        moments = [each.generation for each in state.timeline]
        self.plot.frame = {
            "number": self._sent.number(models),
            "steered": moves,
            "objectives": [
                _axis(each, desk.axis_label(each), aims, column[kinds > _POPULATION])
                for each, column in zip(aims.objectives, scores.T, strict=True)
            ],
            "scores": scores.tobytes(),
            "kinds": kinds.tobytes(),
            "picks": [] if past else _picks(desk, aims),
            "generation": state.generation,
            "past": past and past.generation,
            "moments": moments,
            "changes": [
                {"place": bisect.bisect_right(moments, change.generation), "text": str(change)}
                for change in state.log[1:][-_MOST_MARKS:]
            ],
            "message": "" if len(archive) else _why_empty(desk),
        }


def _why_empty(desk: Desk) -> str:
    if not desk.search.running and not desk.runner.busy:
        return "No models yet. Press Run to start the search."
    return "Breeding the first models… The first run ever compiles for half a minute."


def _on(aims: Aims, models: wb.Population) -> Floats:
    """The scores of `models` on the objectives of `aims`, NaN where they have none."""
    known = dict(zip(models.aims.names, models.scores.T, strict=True))
    return np.column_stack([known.get(name, np.full(len(models), np.nan)) for name in aims.names])


def _axis(objective: wb.Objective, label: str, aims: Aims, scores: Floats) -> dict[str, Any]:
    finite = scores[np.isfinite(scores)]
    goals = [g for g in aims.goals if g.objective == objective.name]
    drawn = [{"priority": g.priority, "value": g.value} for g in goals if math.isfinite(g.value)]
    return {
        "name": objective.name,
        "label": label,
        "ranked": objective in aims.ranked,
        "goals": drawn or [{"priority": LIMIT, "value": None}],
        "whole": bool(finite.any() and (finite % 1 == 0).all()),
        "log": objective.follows_error or objective.unit.startswith("{output}²"),
    }


def _picks(desk: Desk, aims: Aims) -> list[dict[str, Any]]:
    marked = [
        *(("pinned", text, pick) for text, pick in zip(PIN_LABELS, desk.pinned, strict=False)),
        ("recommended", "", desk.advice.pick),
        ("selected", "", desk.selected),
    ]
    return [
        {"kind": kind, "text": text, "scores": [_js(pick.scores.get(n)) for n in aims.names]}
        for kind, text, pick in marked
        if pick
    ]


def _js(score: float | None) -> str:
    """A score as text that JavaScript's `Number` reads, since JSON has no infinity."""
    return "NaN" if score is None else repr(float(score)).replace("inf", "Infinity")
