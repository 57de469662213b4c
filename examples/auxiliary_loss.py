"""An auxiliary loss on the speaker's logits, which makes it use fewer kinds of symbol.

python examples/auxiliary_loss.py runs/thrifty
"""

import sys
from functools import partial

import jax
import jax.numpy as jnp

import jaxcomm


def symbol_entropy(play: jaxcomm.Play, weight: float = 0.1):
    """Charge for the entropy of the symbols that the speaker uses, over the whole batch."""
    usage = jax.nn.softmax(play.logits).mean(axis=(0, 1))
    entropy = -(usage * jnp.log(usage + 1e-9)).sum()
    # The cost starts late, or the speaker would fall silent before the listener has learned.
    return jnp.where(play.epoch >= 20, weight, 0) * entropy, {"symbol_entropy": entropy}


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else "runs/thrifty"
    run = jaxcomm.train(
        jaxcomm.ConceptGame(),
        extras=partial(symbol_entropy, weight=0.1),
        fixed_length=True,
        epochs=60,
        track=["accuracy"],
        out=out,
    )
    curves = run.tracked.pivot(index="epoch", columns="metric", values="value")
    print(curves.dropna().round(2))
