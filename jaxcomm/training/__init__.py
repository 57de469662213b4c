"""One run as pure functions, and the code that places, advances and evaluates many of them."""

import jax

from jaxcomm.settings import Settings

# Settings that share a tree structure share a compiled program: the traced ones are the leaves.
jax.tree_util.register_dataclass(Settings)
