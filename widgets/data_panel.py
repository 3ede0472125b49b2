"""The panel where data is opened, its signals get their roles, and a search is set up."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import ipywidgets as ipw
import pandas as pd
from matplotlib.figure import Figure

import workbench as wb
from widgets import figures, notebook, redrawing
from widgets.canvas import SignalTable
from widgets.controls import (
    bullets,
    button,
    column,
    counted,
    drawer,
    empty,
    number,
    on_change,
    row,
    show,
    styled,
    tag,
    text,
)
from widgets.desk import Desk
from widgets.panel import Panel
from widgets.selection import Selection
from workbench import cases, plots
from workbench.data.columns import names_of

Opened: TypeAlias = wb.Search | wb.Dataset | cases.Case | pd.DataFrame | str | os.PathLike[str]

_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".parquet", ".mat", ".json"}
_INVITATION = (
    "Open your plant's log (CSV, Excel, Parquet or MATLAB) or a saved search by its path, "
    "or try an example."
)


class DataPanel(Panel):
    """Opens `source`: a path, a DataFrame, a Dataset, a bundled case, or a Search's own data.

    `test` is data to lock away beside a Dataset or a Search. `datasets` gives the choice to code.
    """

    def __init__(
        self, source: Opened | None = None, test: wb.Dataset | None = None, title: str = ""
    ) -> None:
        super().__init__(None, "wb-card wb-data")
        self.selection: Selection | None = None
        self._showing = False  # while true, controls are being set by this panel and not the user
        opening = self._action(lambda: self.load(self.path.value.strip(" \"'")), "Reading…")
        self.path = ipw.Combobox(description="File", placeholder="a path such as plant.csv")
        styled(self.path, "wb-wide").on_msg(
            lambda _, e, __: e.get("event") == "submit" and opening()
        )
        self.open_file = button("Open", "Read the file at this path", opening, icon="folder-open")
        self.example = styled(ipw.Dropdown(description="Example"), "wb-unlabelled")
        on_change(self.example, self._action(self._load_example))
        self.reading = {
            "sheet": ipw.Text(description="Sheet", placeholder="automatic"),
            "header": ipw.Text(description="Header row", placeholder="automatic"),
            "separator": _choice(
                "Separator", {"comma": ",", "semicolon": ";", "tab": "\t", "space": " "}
            ),
            "decimal": _choice("Decimal mark", {"point": ".", "comma": ","}),
            "dayfirst": _choice("Dates", {"day first": True, "month first": False}),
            "missing": ipw.Text(description="Missing-value code", placeholder="e.g. -9999"),
            "encoding": ipw.Text(description="Encoding", placeholder="automatic"),
        }
        options = row(*self.reading.values(), kind="wb-drawer")

        self.signals = SignalTable({"set_role": self._action(self._set_role)})
        self.choices = {
            "dynamic": ipw.Dropdown(
                options={"dynamic": True, "steady state": False}, description="Model"
            ),
            "time": ipw.Dropdown(description="Clock"),
            "resample": ipw.Text(
                description="Resample", placeholder="e.g. 5min", continuous_update=False
            ),
            "locked": ipw.IntRangeSlider(
                description="Locked away for the final test", continuous_update=False, readout=False
            ),
        }
        for control in self.choices.values():
            on_change(control, self._action(self._choose))
        self.title, self.summary = text(), text(kind="wb-grow wb-note")
        begin = self._action(self._begin, "Preparing the search…")
        self.begin = button(
            "Start a search", "Search on these choices", begin, "wb-primary", "play"
        )
        *settings, locked = self.choices.values()
        self._chosen = column(
            self.title,
            row(*settings),
            self.signals,
            styled(locked, "wb-lock"),
            row(self.summary, self.begin),
        )
        self._invitation = text(empty(_INVITATION))
        top = row(self.path, self.open_file, self.example, drawer("Reading options", options))
        self._lay_out(top, options, self.note, self._invitation, self._chosen)
        self.observe(lambda _: self._follow_desk(), "desk")
        self._show(None)
        self._offer_sources()
        self._keep_drawn(redrawing.FRAMES, self._offer_sources, 0, notebook.cells_run, tuple, False)
        if source is not None:
            self.load(source, test, title)

    @property
    def datasets(self) -> tuple[wb.Dataset, wb.Dataset | None]:
        """The data that a search may see, and that which is locked away, as now chosen."""
        if self.selection is None:
            raise ValueError("No data is open yet.")
        return self.selection.datasets()

    def load(self, source: Opened, test: wb.Dataset | None = None, title: str = "") -> None:
        """Open `source`. Anything but a bare table comes with its roles, and so with a search."""
        if test is not None and not (
            isinstance(test, wb.Dataset) and isinstance(source, wb.Search | wb.Dataset)
        ):
            raise ValueError("test= takes a Dataset, and goes beside a Dataset or a Search.")
        match source:
            case wb.Search():
                self.desk = Desk.of(source, test, title)
                self._follow_desk()
            case wb.Dataset():
                self.load(wb.Search(source), test, title)
            case cases.Case():
                self.desk = Desk.of(wb.Search(source.data), source.test, title or source.title)
            case pd.DataFrame():
                self._show(Selection.of_table(source, title or "The table"))
            case "":
                raise ValueError("Type the path of a file first.")
            case str() | os.PathLike() if Path(source).suffix.lower() == ".json":
                self.desk = Desk.open(source)
            case str() | os.PathLike():
                table = wb.read_table(source, **self._reading())
                self.path.value = os.fspath(source)
                self._show(Selection.of_table(table, title or Path(source).name))
            case _:
                raise ValueError(
                    "Give a path, a DataFrame, a Dataset, a Search or a bundled case, "
                    f"not this {type(source).__name__}."
                )

    def picture(self) -> Figure:
        """The signals that a search may see."""
        try:
            data, _ = self.datasets
        except ValueError as error:
            return figures.notice(str(error))
        panels = min(len(data.inputs), 12)
        figure = figures.blank(
            0.7 + 1.1 * (panels + len(data.outputs)) if data.dynamic else 2.8 * -(-panels // 4)
        )
        plots.data(data, axes=figure)
        return figures.titled(figure, self.selection.title if self.selection else "")

    def _reading(self) -> dict[str, Any]:
        given = {name: c.value for name, c in self.reading.items() if c.value != ""}
        for name in given.keys() & {"header", "missing"}:
            given[name] = number(given[name], self.reading[name].description)
        return given

    def _load_example(self) -> None:
        if self.example.value:
            kind, name = self.example.value
            self.example.index = 0
            if kind == "table":
                self._show(Selection.of_table(notebook.tables()[name], name))
            else:
                case = cases.load(name)
                self._show(Selection.of_datasets(case.data, case.test, case.title))

    def _follow_desk(self) -> None:
        desk, shown = self._desk, self.selection
        if not (shown and shown.given == (desk.search.data, desk.test)):
            self._show(Selection.of_datasets(desk.search.data, desk.test, desk.title))

    def _set_role(self, name: str, role: str) -> None:
        self._show(self.selection and self.selection.with_role(name, role))

    def _choose(self) -> None:
        if self.selection and not self._showing:
            chosen = {name: control.value for name, control in self.choices.items()}
            period = chosen["resample"].strip()
            seconds = period.replace(".", "", 1).isdecimal()
            chosen["resample"] = float(period) if seconds else period or None
            self._show(self.selection.changed(**chosen | {"time": chosen["time"] or None}))

    def _begin(self) -> None:
        data, test = self.datasets
        assert self.selection is not None
        self.selection = replace(self.selection, given=(data, test))
        desk = Desk.of(wb.Search(data), test, self.selection.title)
        desk.runner.start()
        self.desk = desk

    def _show(self, selection: Selection | None) -> None:
        self._showing = True
        try:
            if selection:
                self._set_controls(selection)
                self._report(selection)
        finally:
            self._showing = False
        self.selection = selection
        show(self._invitation, not selection)
        show(self._chosen, selection)

    def _offer_sources(self) -> None:
        nearby = (path.name for path in Path.cwd().iterdir() if path.suffix.lower() in _SUFFIXES)
        self.path.options = sorted(nearby)
        self.example.options = [
            ("Example or DataFrame…", ""),
            *((f"DataFrame {name}", ("table", name)) for name in notebook.tables()),
            *((title, ("case", name)) for name, title in cases.CASES.items()),
        ]
        self.example.index = 0

    def _set_controls(self, selection: Selection) -> None:
        clocks = dict.fromkeys(filter(None, [*names_of(selection.table), selection.time]))
        self.choices["time"].options = [("automatic", ""), *((name, name) for name in clocks)]
        self.choices["dynamic"].value = selection.dynamic
        self.choices["locked"].value = selection.locked
        self.choices["time"].value = selection.time or ""
        self.choices["resample"].value = str(selection.resample or "")
        self.title.value = tag("h3", selection.title)
        self.signals.frame = {
            "signals": selection.signals(),
            "span": selection.span(),
            "locked": list(selection.locked),
            "dynamic": selection.dynamic,
        }

    def _report(self, selection: Selection) -> None:
        try:
            data, test = selection.datasets()
        except ValueError as error:
            self.summary.value = tag("p", str(error), kind="wb-error", role="alert")
            self.begin.disabled = True
            return
        period = f", one every {data.period:g} s" if data.period else ""
        locked = f"The shaded range, of {counted(len(test), 'row')}, is" if test else "Nothing is"
        words = f"The search sees {counted(len(data), 'row')}{period}. {locked} locked away."
        self.summary.value = tag("div", words, tag("div", bullets(data.notes), kind="wb-soft"))
        self.begin.disabled = False


def _choice(description: str, options: dict[str, Any]) -> Any:
    return ipw.Dropdown(options={"automatic": ""} | options, description=description)
