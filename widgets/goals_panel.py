"""The panel where objectives are chosen and goals are set."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import ipywidgets as ipw
import numpy as np
from matplotlib.figure import Figure

import workbench as wb
from widgets import figures, redrawing
from widgets.canvas import GoalEditor
from widgets.controls import (
    button,
    column,
    heading,
    number,
    on_change,
    row,
    show,
    styled,
    tag,
    text,
)
from widgets.panel import Panel
from widgets.wording import attainment, intention, short
from workbench.search.objectives import MAKERS

LIMIT = 2
"""The priority of a new goal: the lowest at which models that miss it leave the front."""

_OF_ONE = "()"  # tells the maker of an objective from the plain one of the same name
_MAKERS = {
    "gain": "Gain of an input…",
    "dead_time": "Dead time of an input…",
    "bounds": "Bounds on the output…",
    "k_step": "k-step RMSE…",
    "rmse": "Free-run RMSE of one output…",
}


def set_goal(search: wb.Search, name: str, level: int, value: float | None, priority: int) -> None:
    """Put a goal in place of the one that `name` has on `level`. A monitored one becomes ranked."""
    aims = search.state.aims
    goals = [goal for goal in aims.goals if (goal.objective, goal.priority) != (name, level)]
    if value is not None:
        goals.append(wb.Goal(name, value, priority))
    promoted = [each for each in aims.monitored if each.name == name and value is not None]
    monitored = [each for each in aims.monitored if each not in promoted]
    search.set_objectives([*aims.ranked, *promoted], monitored, goals)


class GoalsPanel(Panel):
    """Each objective's role, goals and priorities, beside what the archive now reaches."""

    def __init__(self, search: wb.Search | None) -> None:
        super().__init__(search, "wb-card wb-goals")
        self._edits = 0  # so that a refused edit is wiped from its field
        self.editor = GoalEditor(
            {
                "set_goal": self._action(self._type_goal, "Ranking again…"),
                "set_role": self._action(self._set_role, "Ranking again…"),
            }
        )
        self.sentence = text()
        self.undo = button("Undo", "Undo the last change", self._going(-1), "wb-quiet", "undo")
        self.redo = button("Redo", "Make that change again", self._going(1), "wb-quiet", "repeat")

        plain = {f"{each.label} ({name})": name for name, each in wb.OBJECTIVES.items()}
        made = {label: name + _OF_ONE * (name in wb.OBJECTIVES) for name, label in _MAKERS.items()}
        options = {"Add an objective…": ""} | plain | made
        self.choice = ipw.Dropdown(options=options, description="Objective to add")
        self.arguments = {
            "input": ipw.Dropdown(description="Input"),
            "output": ipw.Dropdown(description="Output"),
            "sign": ipw.Dropdown(options={"any": "", "+": "+", "−": "-"}, description="Sign"),
            "low": ipw.Text(description="From", placeholder="any"),
            "high": ipw.Text(description="To", placeholder="any"),
            "horizon": ipw.IntText(10, description="Samples ahead"),
        }
        self.meaning = text(kind="wb-soft")
        add = self._action(self._add, "Scoring the archive on it…")
        self.add = button("Add", "Rank the models on this objective too", add)
        self._form = column(self.meaning, row(*self.arguments.values(), self.add))
        styled(on_change(self.choice, self._offer), "wb-unlabelled")
        self._offer()
        top = row(heading("Goals"), self.undo, self.redo)
        self._lay_out(top, self.sentence, self.editor, self.note, self.choice, self._form)
        self._keep_drawn(redrawing.FRAMES, self._draw, 0.8, lambda: self._edits)

    def picture(self) -> Figure:
        """The trade-off graph, under the sentence that says what the search is after."""
        archive = self.search.archive
        if not len(archive):
            return figures.notice(intention(archive.aims))
        figure = figures.blank(3.8)
        figures.front(self._desk, figure, {"chart": "trade-off"})
        return figures.titled(figure, f"{intention(archive.aims)} {attainment(archive)}")

    def _going(self, steps: int) -> Any:
        return self._action(lambda: self._desk.go(steps))

    def _type_goal(self, name: str, level: int, typed: str, priority: int) -> None:
        try:
            set_goal(self.search, name, level, number(typed, f"The goal for {name}"), priority)
        except ValueError:
            self._edits += 1
            raise

    def _set_role(self, name: str, role: str) -> None:
        aims = self.search.state.aims
        roles = {each: "rank" if each in aims.ranked else "monitor" for each in aims.objectives}
        roles |= {each: role for each in roles if each.name == name}
        ranked, monitored = ([o for o in roles if roles[o] == r] for r in ("rank", "monitor"))
        self.search.set_objectives(ranked, monitored)

    @property
    def _maker(self) -> Callable[..., wb.Objective] | None:
        name = self.choice.value
        return None if name in wb.OBJECTIVES else MAKERS.get(name.removesuffix(_OF_ONE))

    def _wanted(self) -> list[str]:
        """The arguments that the chosen objective takes. An only output need not be named."""
        taken = inspect.signature(self._maker).parameters if self._maker else {}
        idle = taken and not self.search.data.outputs[1:] and _OF_ONE not in self.choice.value
        return [n for n in self.arguments if n in taken and not (idle and n == "output")]

    def _offer(self) -> None:
        name = self.choice.value
        show(self._form, name)
        for argument, control in self.arguments.items():
            show(control, argument in self._wanted())
        if name in wb.OBJECTIVES:
            self.meaning.value = tag("p", wb.OBJECTIVES[name].meaning)
        elif name:
            self.arguments["input"].options = inputs = self.search.data.inputs
            self.arguments["input"].index = 0 if inputs else None
            outputs = [(each, each) for each in self.search.data.outputs]
            self.arguments["output"].options = [("each", "")] * (_OF_ONE not in name) + outputs
            self.arguments["output"].index = 0
            summary = (inspect.getdoc(self._maker) or "").splitlines()[0].partition(": ")[2]
            in_samples = " Give it in samples." * (name == "dead_time")
            self.meaning.value = tag("p", summary[:1].upper(), summary[1:], in_samples)

    def _add(self) -> None:
        name, aims = self.choice.value, self.search.state.aims
        given = {each: self.arguments[each].value for each in self._wanted()}
        for end in given.keys() & {"low", "high"}:
            given[end] = number(given[end], self.arguments[end].description)
        given = {each: value for each, value in given.items() if value != ""}
        objective = self._maker(**given) if self._maker else wb.OBJECTIVES[name]
        # An objective with a range scores how far it is left, so the point of it is a goal of 0.
        goals = [wb.Goal(objective.name, 0, LIMIT)] * ("low" in given)
        self.search.set_objectives([*aims.ranked, objective], aims.monitored, [*aims.goals, *goals])
        self.choice.value = ""

    def _draw(self) -> None:
        if not (desk := self.desk):
            return
        archive = desk.search.archive
        aims = archive.aims
        self.undo.disabled, self.redo.disabled = not desk.can_go(-1), not desk.can_go(1)
        reached = tag("b", attainment(archive))
        self.sentence.value = tag("p", intention(aims), " ", reached, kind="wb-sentence")
        cards = [
            _card(each, desk.axis_label(each), each in aims.ranked, aims.goals)
            for each in aims.objectives
        ]
        with self.editor.hold_sync():
            self.editor.frame = {"objectives": cards, "edits": self._edits}
            self.editor.reach = {name: _reach(archive, name) for name in aims.names}


def _card(
    objective: wb.Objective, label: str, ranked: bool, goals: tuple[wb.Goal, ...]
) -> dict[str, Any]:
    own = {goal.priority: goal.value for goal in goals if goal.objective == objective.name}
    top = max([LIMIT, *(goal.priority for goal in goals)]) + 1
    levels = sorted({*range(1, min(top, 9) + 1), *own, top}, reverse=True)

    def line(priority: int) -> dict[str, Any]:
        typed = f"{own[priority]:.12g}" if priority in own else ""
        free = [level for level in levels if level == priority or level not in own]
        return {"priority": priority, "text": typed, "levels": free}

    spare = next(level for level in (1, *reversed(levels)) if level not in own)
    return {
        "name": objective.name,
        "label": label,
        "meaning": objective.meaning,
        "ranked": ranked,
        "goals": [line(each) for each in sorted(own, reverse=True) or [LIMIT] * ranked],
        "spare": line(spare) if own else None,
    }


def _reach(archive: wb.Population, name: str) -> dict[str, Any]:
    scores = archive.column(name)
    finite = scores[np.abs(scores) < math.inf]
    counts = {g.priority: archive.meets(g).sum() for g in archive.aims.goals if g.objective == name}
    return {
        "range": f"reachable: {short(finite.min())} to {short(finite.max())}"
        if len(finite)
        else "",
        "goals": {
            str(level): {
                "text": f"✓ met by {count:,}" if count else "✗ not met yet",
                "met": bool(count),
            }
            for level, count in counts.items()
            if len(archive)
        },
    }
