"""Everything that segstudio computes. Names load on first use, so importing this is instant."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
