"""Emergent communication in JAX: a speaker and a listener invent a language to win a game.

The names in `__init__.pyi` are imported on first use, so that reading and measuring messages
never loads JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
