"""The two papers, reproduced: their methods, baselines, cases, studies and reports."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["baselines", "cases"])
