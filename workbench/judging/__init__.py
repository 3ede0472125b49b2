"""One model on data: its gains and errors, tests of its residuals, and plots."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["analysis", "plots", "residuals"])
