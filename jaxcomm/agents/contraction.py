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
    """`jnp.einsum(subscripts, a, b)` for one summed axis. Its gradients are contractions too.

    With JAX's own gradients, a step of the discrimination game takes 45% longer on a CPU.
    """
    return _contract(subscripts, a, b)


@partial(jax.jit, static_argnums=0)
def _contract(subscripts: str, a: Array, b: Array) -> Array:
    *inputs, output = subscripts.replace("->", ",").split(",")
    (summed,) = set(_AXES) - set(output)
    axis, terms = _AXES.index(summed), a.shape[inputs[0].index(summed)]

    def aligned(*operands: Array) -> list[Array]:
        missing = [[i for i, name in enumerate(_AXES) if name not in names] for names in inputs]
        return list(map(jnp.expand_dims, operands, missing))

    def reduced(a: Array, b: Array) -> Array:
        return jnp.multiply(*aligned(a, b)).sum(axis)

    def unrolled(a: Array, b: Array) -> Array:
        first, *others = map(jnp.multiply, *(jnp.unstack(x, axis=axis) for x in aligned(a, b)))
        return sum(others, start=first)

    def unrolled_alone(a: Array, b: Array) -> Array:
        # XLA would fuse the operands' producers into the sum, and redo them for every term.
        # It does not fuse across a branch, and cannot see that this one is always taken.
        # Without the branch, a step of the discrimination game takes 70% longer.
        result = jax.eval_shape(unrolled, a, b)
        always = jax.lax.optimization_barrier(True)
        return jax.lax.cond(always, unrolled, lambda *_: jnp.zeros_like(result), a, b)

    if not 1 < terms <= _MOST_UNROLLED_TERMS:
        return reduced(a, b)
    return jax.lax.platform_dependent(a, b, cpu=unrolled_alone, default=reduced)


def _backward(subscripts: str, operands: tuple[Array, Array], gradient: Array) -> tuple:
    (a, b), (first, second, output) = operands, subscripts.replace("->", ",").split(",")
    return (
        _contract(f"{output},{second}->{first}", gradient, b),
        _contract(f"{first},{output}->{second}", a, gradient),
    )


contract.defvjp(lambda subscripts, a, b: (_contract(subscripts, a, b), (a, b)), _backward)
