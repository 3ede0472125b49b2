"""Panels that show and steer a search in JupyterLab. `Workbench` holds them all."""

from widgets.app import Workbench
from widgets.data_panel import DataPanel
from widgets.front_panel import FrontPanel
from widgets.goals_panel import GoalsPanel
from widgets.model_panel import ModelPanel
from widgets.record import record_notebook
from widgets.run_panel import RunPanel

__all__ = [
    "DataPanel",
    "FrontPanel",
    "GoalsPanel",
    "ModelPanel",
    "RunPanel",
    "Workbench",
    "record_notebook",
]
