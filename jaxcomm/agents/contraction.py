"""Attention's two products, for heads too narrow to suit a matrix routine.

Axes are h(ead), c(hannel), k(ey), q(uery) and g(ame), always in that order. With games last,
each product is elementwise over the batch, and fills the processor's vector lanes.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

_AXES = "hckqg"
_MOST_UNROLLED_TERMS = 64


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def contract(subscripts: str, a: Array, b: Array) -> Array:
    """`jnp.einsum(subscripts, a, b)` for one summed axis. Its gradients are contractions too."""
    return _contract(subscripts, a, b)


@partial(jax.jit, static_argnums=0)
def _contract(subscripts: str, a: Array, b: Array) -> Array:
    *inputs, output = subscripts.replace("->", ",").split(",")
    a, b = (
        jnp.expand_dims(x, [place for place, name in enumerate(_AXES) if name not in names])
        for x, names in zip((a, b), inputs, strict=True)
    )
    (axis,) = (place for place, name in enumerate(_AXES) if name not in output)

    def reduced(a: Array, b: Array) -> Array:
        return (a * b).sum(axis)

    def unrolled(a: Array, b: Array) -> Array:
        pairs = zip(jnp.unstack(a, axis=axis), jnp.unstack(b, axis=axis), strict=True)
        first, *others = (x * y for x, y in pairs)
        return sum(others, start=first)

    def unrolled_alone(a: Array, b: Array) -> Array:
        # XLA would fuse the operands' producers into the sum, and redo them for every term.
        # It does not fuse across a branch, and cannot see that this one is always taken.
        result = jax.eval_shape(unrolled, a, b)
        always = jax.lax.optimization_barrier(True)
        return jax.lax.cond(always, unrolled, lambda *_: jnp.zeros_like(result), a, b)

    if a.shape[axis] > _MOST_UNROLLED_TERMS or a.shape[axis] == 1:
        return reduced(a, b)
    return jax.lax.platform_dependent(a, b, cpu=unrolled_alone, default=reduced)


def _backward(subscripts: str, operands: tuple[Array, Array], gradient: Array) -> tuple:
    (a, b), (first, second, output) = operands, subscripts.replace("->", ",").split(",")
    return (
        _contract(f"{output},{second}->{first}", gradient, b),
        _contract(f"{first},{output}->{second}", a, gradient),
    )


contract.defvjp(lambda subscripts, a, b: (_contract(subscripts, a, b), (a, b)), _backward)
