"""Tables as the rest of the workbench sees them: signals in time order, cut into segments."""

from workbench.data.aligned import Aligned, Tables, align
from workbench.data.dataset import Dataset
from workbench.data.new_data import DataWarning
from workbench.data.resampling import resampled

__all__ = ["Aligned", "DataWarning", "Dataset", "Tables", "align", "resampled"]
