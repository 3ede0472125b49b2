"""The panel that starts and pauses a search, shows its progress, and saves it."""

from collections.abc import Callable

import ipywidgets as ipw
import numpy as np
from matplotlib.figure import Figure

import workbench as wb
from widgets import figures, files, redrawing
from widgets.controls import (
    Markup,
    button,
    column,
    drawer,
    number,
    on_change,
    row,
    show,
    styled,
    tag,
    text,
)
from widgets.desk import Desk
from widgets.panel import Panel, explained
from widgets.record import record_notebook
from widgets.runner import meeting_all
from widgets.wording import short
from workbench import storage
from workbench.arrays import Floats
from workbench.search.state import State

_RULES = {
    "until I pause": "open",
    "for N generations": "count",
    "to every Nth generation": "every",
    "until the goals are met": "met",
}
_TONES = {"Running": "wb-live", "Running in a cell": "wb-live", "Stopped": "wb-error"}
_CHART = 140, 36


class RunPanel(Panel):
    """Run, pause and step; progress and convergence; the method; save, reopen and record."""

    def __init__(self, search: wb.Search | None) -> None:
        super().__init__(search, "wb-card wb-run")
        act = self._action
        self.run = button("Run", "Run or pause the search", act(self._toggle), "wb-primary", "play")
        self.step = button("Step", "Run one generation", act(self._step), icon="step-forward")
        self.rule = styled(ipw.Dropdown(options=_RULES, description="Run until"), "wb-unlabelled")
        self.count = ipw.BoundedIntText(20, min=1, max=10**6, description="N")
        on_change(self.rule, lambda: show(self.count, self.rule.value in ("count", "every")))
        show(self.count, False)
        self.progress, self.failure = text(), text(kind="wb-note")

        self.method = ipw.Dropdown(options=list(wb.METHODS), description="Method")
        self.seed = ipw.Text(description="Seed", placeholder="random")
        self.max_lag = ipw.Text(description="Largest lag", placeholder="automatic")
        restart = act(self._restart, "Preparing the search…")
        self.restart = button("New search", "Start afresh with the same data and goals", restart)
        self.earlier = on_change(ipw.Dropdown(description="Go back to"), act(self._go_back))
        methods = column(
            row(self.method, self.seed, self.max_lag, self.restart), self.earlier, kind="wb-drawer"
        )

        self.path = styled(ipw.Text(description="File"), "wb-wide")
        self.save = button("Save", "Save the search and its data", act(self._save, "Saving…"))
        self.reopen = button("Open", "Open a saved search", act(self._reopen, "Opening…"))
        self.replace = button("Replace it", "Save over that file", act(lambda: self._save(True)))
        on_change(self.path, lambda: show(self.replace, False))
        tip = "Write a notebook that replays this search and its steering, without panels"
        self.record = button("Write a record", tip, act(self._record, "Writing…"), icon="book")
        self.checkpoint = text(kind="wb-soft")
        saving = row(self.path, self.save, self.replace, self.reopen, self.record)
        filing = column(saving, self.checkpoint, kind="wb-drawer")

        controls = self.run, self.step, self.rule, self.count, text(kind="wb-grow")
        top = row(*controls, drawer("Method", methods), drawer("Save and open", filing))
        self._lay_out(top, methods, filing, self.progress, self.failure, self.note)
        self._earlier: list[Desk] = []
        self.observe(lambda change: self._take_up(change.old), "desk")
        self._take_up(None)
        self._keep_drawn(redrawing.FRAMES, self._draw, 0.4)

    def picture(self) -> Figure:
        """The convergence of the first objective."""
        state = self.search.state
        generations, lowest = _convergence(state)
        if not len(lowest):
            return figures.notice("The search has not run yet.")
        figure = figures.blank(2.6)
        ax = figure.subplots()
        ax.step(generations, lowest, where="post")
        ax.set(xlabel="generation", yscale="log" if lowest.min() > 0 else "linear")
        ax.set_ylabel(self._desk.axis_label(state.aims.ranked[0]), parse_math=False)
        for change in state.log[1:]:
            ax.axvline(change.generation, color="#e69f00", linestyle="--", linewidth=1)
        return figures.titled(figure, f"{self._desk.title}: the lowest on the front")

    def close(self) -> None:
        """Take the panel off the page, and pause the search that nobody could pause any more."""
        if self.comm and self.desk:
            self.desk.runner.pause()
        super().close()

    def _take_up(self, old: Desk | None) -> None:
        """Show the settings of a new search, and keep the one before paused and within reach."""
        if old:
            old.runner.pause()
        worth = [old] if old and old.search.generation else []
        self._earlier = [each for each in (*worth, *self._earlier) if each is not self.desk]
        labels = [(repr(each.search), each) for each in self._earlier]
        self.earlier.options = [("an earlier search…", ""), *labels]
        self.earlier.index = 0
        show(self.earlier, labels)
        show(self.replace, False)
        if desk := self.desk:
            self.method.value, self.seed.value = desk.search.method.name, str(desk.search.seed)
            self.max_lag.placeholder = str(desk.search.problem.max_lag)
            show(self.max_lag, desk.search.data.dynamic)
            self.path.value = str(desk.file or f"search_{files.stem(desk.outputs)}.json")

    def _go_back(self) -> None:
        if chosen := self.earlier.value:
            self.desk = chosen

    def _toggle(self) -> str:
        runner, count = self._desk.runner, self.count.value
        if runner.status == "Running":
            runner.pause()
        elif self.rule.value == "met":
            runner.start(until_met=True)
            return "The goals are met already." * bool(meeting_all(self.search.archive))
        else:
            left = count - self.search.generation % count
            runner.start({"count": count, "every": left}.get(self.rule.value))
        return ""

    def _step(self) -> None:
        self.start(1)

    def _restart(self) -> None:
        old, search = self._desk, self.search
        aims, same = search.state.aims, self.method.value == search.method.name
        max_lag = number(self.max_lag.value, "The largest lag")
        new = wb.Search(
            search.data,
            aims.ranked,
            goals=aims.goals,
            monitor=aims.monitored,
            template=search.template,
            loss=search.problem.loss,
            method=search.method if same else self.method.value,
            max_lag=search.problem.max_lag if max_lag is None else max_lag,
            feedthrough=search.problem.feedthrough,
            seed=number(self.seed.value, "The seed"),
            workers=search.workers,
        )
        self.desk = Desk.of(new, old.test, old.title)
        self.desk.tested = old.tested

    def _save(self, replacing: bool = False) -> str:
        path = storage.destination(self.path.value.strip())
        taken = path.exists() and path != self._desk.file and not replacing
        show(self.replace, taken)
        if taken:
            raise ValueError(f"{path} exists already. Choose another name, or press Replace it.")
        self._desk.save(path)
        return f"Saved to {path}."

    def _reopen(self) -> str:
        self.desk = Desk.open(self.path.value.strip())
        return f"Opened at generation {self.search.generation}. Press Run to go on."

    def _record(self) -> str:
        notebook = record_notebook(self.search, self._desk.title)
        path = files.write_new(f"record_{files.stem(self._desk.outputs)}", ".ipynb", notebook)
        return f"Wrote {path}, which replays this search without panels."

    def _draw(self) -> None:
        if not (desk := self.desk):
            return
        state, runner = desk.search.state, desk.runner
        status = runner.status
        with self.run.hold_sync():
            pausable = status == "Running"
            self.run.description, self.run.icon = (
                ("Pause", "pause") if pausable else ("Run", "play")
            )
            self.run.disabled = status == "Running in a cell"
        self.step.disabled = status.startswith("Running")
        aim = f" of {runner.last_generation:,}" if pausable and runner.last_generation else ""
        minutes, seconds = divmod(int(state.seconds), 60)
        facts = {
            "generation": f"{state.generation:,}{aim}",
            "models tried": f"{state.evaluations:,}",
            "on the front": f"{(state.archive.ranks == 0).sum() if len(state.archive) else 0:,}",
            "search time": f"{minutes}:{seconds:02}",
        }
        self.progress.value = tag(
            "div",
            tag("div", tag("span", status, kind=f"wb-chip {_TONES.get(status, '')}")),
            *(tag("div", tag("b", v), tag("small", k), kind="wb-figure") for k, v in facts.items()),
            _chart(state),
            kind="wb-progress",
        )
        error, checkpoint = runner.error, desk.search.checkpoint
        self.failure.value = (
            tag("p", explained(error), kind="wb-error", role="alert") if error else ""
        )
        saves = f"It also saves itself each minute, without the locked data, to {checkpoint}."
        self.checkpoint.value = tag("p", saves) if checkpoint else ""


def _convergence(state: State) -> tuple[Floats, Floats]:
    """Generations, and the front's lowest score at each on what is now the first objective."""
    name = state.aims.names[0]
    points = [
        (each.generation, each.scores[:, each.aims.names.index(name)].min(initial=np.inf))
        for each in state.timeline
        if name in each.aims.names
    ]
    if len(state.archive):
        points.append(
            (state.generation, state.archive.column(name)[state.archive.ranks == 0].min())
        )
    table = np.reshape(points, (-1, 2))
    generations, lowest = table[np.isfinite(table[:, 1])].T
    return generations, lowest


def _chart(state: State) -> Markup:
    """Convergence at a glance, with a dashed line at each act of steering."""
    generations, lowest = _convergence(state)
    if len(lowest) < 2:
        return Markup()
    width, height = _CHART
    warp: Callable[[Floats], Floats] = np.log if lowest.min() > 0 else np.asarray
    levels, step = warp(lowest), width / max(state.generation, 1)
    ys = height * (levels.max() - levels) / (np.ptp(levels) or 1.0)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(generations * step, ys, strict=True))
    changes = {f"M{change.generation * step:.0f},0V{height}" for change in state.log[1:]}
    moved = np.flatnonzero(np.abs(lowest - lowest[-1]) > 0.01 * abs(lowest[-1]))
    since = int(generations[moved[-1] + 1 if len(moved) else 0])
    trend = f"flat since {since}" if state.generation - since >= 5 else "still moving"
    name = state.aims.names[0]
    return tag(
        "div",
        tag(
            "div",
            tag("b", short(lowest[-1], 4)),
            tag("small", f"lowest {name}, {trend}"),
            kind="wb-figure",
        ),
        tag(
            "svg",
            tag("title", f"The front's lowest {name}, from generation 1 to {state.generation}"),
            tag("path", d="".join(sorted(changes))),
            tag("polyline", points=points),
            role="img",
        ),
        kind="wb-convergence",
    )
