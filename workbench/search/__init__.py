"""The search: its goals and objectives, the loop, the default method and the recommendation."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["methods", "objectives"])
