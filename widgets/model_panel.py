"""The panel that lists the front, and examines, edits and exports one model."""

import re
from collections.abc import Callable

import ipywidgets as ipw
from matplotlib.figure import Figure

import workbench as wb
from widgets import figures, files, model_table, model_views, redrawing
from widgets.canvas import ModelTable
from widgets.controls import (
    Markup,
    bullets,
    button,
    column,
    counted,
    empty,
    heading,
    on_change,
    row,
    show,
    styled,
    tag,
    text,
)
from widgets.desk import Desk, Pick
from widgets.front_panel import Sent
from widgets.panel import Panel, explained
from widgets.wording import short
from workbench.export import TARGETS

_WIDEST_LINE = 120  # characters
_MOST_EDITOR_ROWS = 16


class ModelPanel(Panel):
    """The front as a table, and all about the selected model or else the recommended one."""

    def __init__(self, search: wb.Search | None) -> None:
        super().__init__(search, "wb-card wb-model")
        act, self._sent, self._order = self._action, Sent(), ("", True)
        self._written = ""  # what this panel last put into the editor
        self._edited: wb.Model | None = None
        self.title = heading("Models")
        self.table = ModelTable({"select": act(self._select), "sort": act(self._sort)})
        self.about, self.reasons = text(kind="wb-grow"), text(kind="wb-soft")
        self.equation = styled(ipw.HTMLMath(), "wb-equation")
        self.pin = button("Pin", "Keep for comparison", act(self._pin), icon="thumb-tack")
        tip = "Follow the recommendation again"
        self.follow = button("Show recommended", tip, act(self._follow), "wb-quiet", "star")

        self.editor = styled(ipw.Textarea(description="Equation", rows=4), "wb-unlabelled")
        refit, put_back = act(self._refit, "Fitting…"), act(self._put_back, "Fitting…")
        self.refit = button("Refit", "Fit the numbers, and show the result", refit)
        self.put_back = button("Refit and add to the search", "Let it be bred from", put_back)
        titles = {target.title: name for name, target in TARGETS.items()}
        self.target = ipw.Dropdown(options=titles | {"Saved model": "json"}, description="As")
        self.export = button(
            "Save as a file", "Write a new file", act(self._export), icon="download"
        )
        self.score = button(
            "Score on the locked data", "The final test", act(self._score), icon="unlock"
        )
        self._views: dict[str, Callable[[Desk, Pick], Markup]] = {
            "Simulation": model_views.simulation,
            "Step and gain": model_views.responses,
            "Residuals": model_views.residuals,
            "Compare": model_views.comparison,
            "Edit": lambda *_: Markup(),
            "Export": lambda _, pick: tag("pre", self._source(pick.model), tabindex=0),
            "Final test": model_views.final_test,
        }
        self._tools = {
            "Edit": column(self.editor, row(self.refit, self.put_back)),
            "Export": row(self.target, self.export),
            "Final test": row(self.score),
        }
        self.tabs = styled(ipw.ToggleButtons(options=list(self._views)), "wb-tabs wb-wide")
        self.view = text()
        on_change(self.tabs, act(self._open_tab))
        self._open_tab()
        self._detail = column(
            row(self.about, self.follow, self.pin),
            self.equation,
            self.reasons,
            row(self.tabs),
            *self._tools.values(),
            self.note,
            self.view,
        )
        self._absence = text()
        show(self._detail, False)
        self._lay_out(self.title, self.table, self._absence, self._detail)
        self._keep_drawn(
            redrawing.FRAMES, self._draw_table, 1.0, lambda: (self._marks(), self._order)
        )
        self._keep_drawn(redrawing.FRAMES, self._draw_model, 0.0, self._marks, tuple)
        self._keep_drawn(
            redrawing.FIGURES, self._draw_view, 0.0, self._viewed, tuple, steered=False
        )
        self._keep_advised()

    @property
    def model(self) -> wb.Model:
        """The selected model, or else the recommended one. Set it to show any model of the data."""
        return self._desk.selected.model if self._desk.selected else self.search.best()

    @model.setter
    def model(self, model: wb.Model) -> None:
        self._desk.selected = self._desk.pick(self.search.problem.adopt(model))

    def picture(self) -> Figure:
        """The shown model's equation and simulation."""
        if not (pick := self._desk.shown):
            return figures.notice("The search has not run yet.")
        figure = figures.simulation(pick.model, self.search.data, self.search.linear)
        figure.set_figheight(figure.get_figheight() + 0.6)
        return figures.titled(figure, self._desk.title, pick.model.plant(4))

    @property
    def _pick(self) -> Pick:
        if not (pick := self._desk.shown):
            raise ValueError("There is no model yet: run the search first.")
        return pick

    def _marks(self) -> object:
        desk = self.desk
        return desk and (desk.selected, desk.advice, desk.pinned, desk.tested, desk.test)

    def _viewed(self) -> object:
        """All that the open tab depends on, so that no figure is drawn twice."""
        if not (desk := self.desk) or not (pick := desk.shown):
            return None
        more = {
            "Compare": (pick, desk.pinned, desk.search.state.aims.objectives),
            "Export": self.target.value,
            "Final test": (desk.test, desk.tested),
        }
        return desk, pick.model, self.tabs.value, more.get(self.tabs.value)

    def _select(self, number: int, row: int) -> None:
        self._desk.selected = self._sent.pick(number, row)

    def _sort(self, name: str) -> None:
        self._order = name, self._sorting(self.search.archive) != (name, True)

    def _sorting(self, archive: wb.Population) -> tuple[str, bool]:
        names = archive.aims.names
        return self._order if self._order[0] in names else (names[0], True)

    def _pin(self) -> None:
        self._desk.toggle_pin(self._pick)

    def _follow(self) -> None:
        self._desk.selected = None

    def _open_tab(self) -> None:
        for name, tools in self._tools.items():
            show(tools, name == self.tabs.value)
        if self.desk and self.tabs.value in self._tools:
            self.desk.selected = self.desk.shown  # what is worked on must not change underfoot

    def _refit(self) -> str:
        search = self.search
        model = wb.refit(
            self.editor.value, search.data, search.problem.warmup, loss=search.problem.loss
        )
        self._written, self.model = self.editor.value, model
        error = model_views.free_run_error(self.model, search.data)
        return " ".join([f"Refitted. Free-run RMSE: {error}.", *model.notes])

    def _put_back(self) -> str:
        model = self.search.add(self.editor.value).log[-1].added[0]
        self._written, self.model = self.editor.value, model
        kept = "in the population" if (breeds := self.search.breeds(model)) else "scored"
        place = "on" if model in self.search.front else f"{kept}, but not on"
        bred = "" if breeds else " The method does not breed from a model of this kind."
        return f"Added to the search. It is {place} the front.{bred}"

    def _source(self, model: wb.Model) -> str:
        target = self.target.value
        return model.equation() if target == "json" else model.export(target)

    def _export(self) -> str:
        model, target = self._pick.model, self.target.value
        name = f"model_{files.stem(self._desk.outputs)}"
        if target == "json":
            model.save(path := files.write_new(name, ".json", ""))
        else:
            path = files.write_new(name, TARGETS[target].suffix, model.export(target))
        return f"Wrote {path}."

    def _score(self) -> None:
        self._desk.tested = tuple(dict.fromkeys([*self._desk.tested, self._pick.model]))

    def _draw_table(self) -> None:
        if not (desk := self.desk):
            return
        archive = desk.search.archive
        name, rising = self._sorting(archive)
        rows = model_table.listed(desk, archive, name, rising)
        count = int((archive.ranks == 0).sum()) if rows else 0
        cut = f", of which the first {model_table.MOST_ROWS}" * (count > model_table.MOST_ROWS)
        aside = f"{counted(count, 'model')} on the front{cut}" * bool(rows)
        self.title.value = tag("h3", "Models ", tag("small", aside))
        self.table.frame = {
            "number": self._sent.number(archive),
            "output": f"Equation for {desk.outputs}",
            "order": {"name": name, "rising": rising},
            "columns": [
                {"name": each.name, "label": desk.axis_label(each)}
                for each in archive.aims.objectives
            ],
            "rows": model_table.entries(desk, archive, rows),
        }

    def _draw_model(self) -> None:
        desk = self.desk
        pick = desk and desk.shown
        show(self._detail, pick)
        if not pick:
            why = " ".join(desk.advice.reasons) if desk else ""
            self._absence.value = empty(why or "The models appear here once the search has run.")
            return
        advice, model = desk.advice, pick.model
        advised = advice.pick is not None and advice.pick.model == model
        chip = ("★ Recommended", "wb-done") if advised else ("Selected", "wb-live")
        scores = " · ".join(f"{name} {short(score, 4)}" for name, score in pick.scores.items())
        self._absence.value = ""
        self.about.value = tag(
            "div",
            tag("span", chip[0], kind=f"wb-chip {chip[1]}"),
            tag("span", scores or "not in the search", kind="wb-soft"),
        )
        self.equation.value = _typeset(model)
        why = tag("div", f"As of generation {advice.generation}:", bullets(advice.reasons))
        if advice.archive and advice.archive.aims != desk.search.state.aims:
            why = tag("p", "This was the choice before the last change. Choosing again…")
        self.reasons.value = why if advised else ""
        self.pin.description = "Unpin" if any(p.model == model for p in desk.pinned) else "Pin"
        show(self.follow, desk.selected and not advised)
        self.score.disabled = desk.test is None or model in desk.tested
        chosen = desk.selected and desk.selected.model
        if self.editor.value == self._written or self._edited != chosen:
            self.editor.value = self._written = model.equation(digits=6)
            self.editor.rows = min(self._written.count("\n") + 3, _MOST_EDITOR_ROWS)
        self._edited = chosen

    def _draw_view(self) -> None:
        if not (desk := self.desk) or not (pick := desk.shown):
            return
        self.view.add_class("wb-stale")
        try:
            self.view.value = self._views[self.tabs.value](desk, pick)
        except Exception as error:  # the old view must not stay up as if it were this model's
            self.view.value = empty(explained(error))
        self.view.remove_class("wb-stale")


def _typeset(model: wb.Model) -> Markup:
    """The equation for MathJax, with a rough width by which the style sheet makes it fit."""
    latex = model.latex()
    lines = re.sub(
        r"\\(left|right|text|operatorname|mathrm|frac|begin|end)|aligned|[{}]|\\,| ", "", latex
    )
    width = max(map(len, model.defined)) + max(map(len, re.split(r"&|\\\\(?:\[1ex])?", lines)))
    typeset = tag("div", f"$${latex}$$", kind="wb-fitted", style=f"--characters: {width}")
    if width <= _WIDEST_LINE:
        return typeset
    # One term is wider than the panel, and only plain text can break inside it.
    return tag("div", typeset, tag("code", model.plant(4), kind="wb-soft"))
