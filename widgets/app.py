"""All the panels as one app."""

import ipywidgets as ipw
import traitlets
from matplotlib.figure import Figure

import workbench as wb
from widgets import figures
from widgets.controls import column, counted, empty, on_change, row, show, styled, tag, text
from widgets.data_panel import DataPanel, Opened
from widgets.front_panel import FrontPanel
from widgets.goals_panel import GoalsPanel
from widgets.model_panel import ModelPanel
from widgets.panel import Panel
from widgets.run_panel import RunPanel
from widgets.runner import pause_all
from widgets.wording import attainment, intention
from workbench import plots


class Workbench(Panel):
    """From data to an exported equation, with the search steered as it runs.

    Args:
        source: A Search, a Dataset, a bundled case, a DataFrame, or the path of a table or of a
            saved search. With none, the app starts by asking for data.
        test: A Dataset to lock away for the final test, beside a Search or a Dataset.
        title: What to call the data, in the panels, their pictures and the record.
    """

    def __init__(
        self, source: Opened | None = None, test: wb.Dataset | None = None, title: str = ""
    ) -> None:
        pause_all()
        self.data_panel = DataPanel(source, test, title)
        super().__init__(None, "wb-app")
        self.run_panel, self.front_panel = RunPanel(None), FrontPanel(None)
        self.goals_panel, self.model_panel = GoalsPanel(None), ModelPanel(None)
        self.title = text(kind="wb-grow")
        self.pages = styled(ipw.ToggleButtons(options=["Data", "Search"]), "wb-tabs")
        pair = row(self.front_panel, self.goals_panel, kind="wb-pair")
        self._steering_page = column(self.run_panel, pair, self.model_panel)
        self._no_search = text(empty("There is no search yet. Choose data, and start one."))
        on_change(self.pages, self._turn_page)
        top = row(self.title, self.pages)
        self._lay_out(top, self.note, self.data_panel, self._no_search, self._steering_page)
        self.observe(lambda _: self._take_up(), "desk")
        self._take_up()
        traitlets.link((self.data_panel, "desk"), (self, "desk"))
        for panel in (self.run_panel, self.front_panel, self.goals_panel, self.model_panel):
            traitlets.link((self, "desk"), (panel, "desk"))

    @property
    def model(self) -> wb.Model:
        """The model that is selected in the panels, or else the recommended one."""
        return self.model_panel.model

    @model.setter
    def model(self, model: wb.Model) -> None:
        self.model_panel.model = model

    def picture(self) -> Figure:
        """The front beside the shown model's simulation, or the data before there are any."""
        if not self.desk or not (pick := self.desk.shown):
            return self.data_panel.picture()
        search, figure = self.search, figures.blank(4.4)
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[4, 5]).flat
        figures.front(self.desk, left, self.front_panel.plot.view)
        plots.simulation(pick.model, search.data, search.linear, ax=right)
        aims = f"{intention(search.state.aims)} {attainment(search.archive)}"
        title = f"{self.desk.title}, generation {search.generation}. {aims}"
        return figures.titled(figure, title, pick.model.plant(4))

    def _take_up(self) -> None:
        name, facts = "Workbench", "short equations that simulate a plant"
        if desk := self.desk:
            data = desk.search.data
            inputs = ", ".join(data.inputs) if data.inputs[:4] == data.inputs else ""
            source = inputs or counted(len(data.inputs), "input")
            locked = f", {len(desk.test):,} more locked away" if desk.test else ""
            name, facts = desk.title, f"{desk.outputs} from {source} · {len(data):,} rows{locked}"
        self.title.value = tag("h2", name, " ", tag("small", facts))
        self.pages.value = "Search" if desk else "Data"
        self._turn_page()

    def _turn_page(self) -> None:
        searching = self.pages.value == "Search"
        show(self.data_panel, not searching)
        show(self._steering_page, searching and self.desk)
        show(self._no_search, searching and not self.desk)
