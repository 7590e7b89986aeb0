"""The mixed-precision product that every network here is built on."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp


def product(subscripts: str, left: jax.Array, right: jax.Array, dtype: str) -> jax.Array:
    """An einsum of operands rounded to `dtype`, summed and returned in float32."""
    # Without HIGHEST, accelerators round float32 operands too, and there would be no exact path.
    precision = jax.lax.Precision.HIGHEST if dtype == "float32" else None
    operands = left.astype(dtype), right.astype(dtype)
    return jnp.einsum(subscripts, *operands, precision=precision, preferred_element_type=jnp.float32)


def stow(array: jax.Array, dtype: str) -> jax.Array:
    """Rounds to `dtype` and keeps the bits as integers, which XLA:CPU writes in place, unlike 16-bit floats."""
    return array.astype(dtype).view(f"uint{8 * jnp.dtype(dtype).itemsize}")


def on_cpu() -> bool:
    """Whether products run in the library whose habits the layouts below were measured against."""
    return jax.default_backend() == "cpu"


def _transposed(matrix: jax.Array) -> jax.Array:
    """A transposed copy. An XLA:CPU product that sees the transposition misses the fast library, or its bfloat16."""
    return jax.lax.optimization_barrier(matrix.T.ravel()).reshape(matrix.shape[::-1])


def thin_product(kernel: jax.Array, dtype: str) -> Callable[[jax.Array], jax.Array]:
    """`rows @ kernel`, for many products of a few rows each.

    XLA:CPU packs the right operand anew each time, which doubles the cost of 16 rows. So there the kernel goes on
    the left, and a barrier keeps XLA from turning it back.
    """
    if not on_cpu():
        return functools.partial(product, "bi,io->bo", right=kernel.astype(dtype), dtype=dtype)
    transposed = _transposed(kernel.astype(dtype))
    return lambda rows: jax.lax.optimization_barrier(product("oi,bi->ob", transposed, rows, dtype)).T


def int8_product(kernel: jax.Array) -> Callable[[jax.Array], jax.Array]:
    """A CPU's `thin_product` in 8 bits, for rows within [-1, 1]. Each column of the kernel has a scale of its own."""
    scales = jnp.maximum(jnp.abs(kernel).max(0), 1e-30) / 127
    transposed = _transposed(jnp.rint(kernel / scales).astype(jnp.int8))

    def multiply(rows: jax.Array) -> jax.Array:
        sums = jnp.einsum("oi,bi->ob", transposed, jnp.rint(rows * 127).astype(jnp.int8), preferred_element_type="i4")
        return jax.lax.optimization_barrier(sums).T * (scales / 127)

    return multiply


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def matmul(inputs: jax.Array, kernel: jax.Array, dtype: str) -> jax.Array:
    """`inputs @ kernel` in float32, with operands of `dtype` in the backward pass too.

    Autodiff would multiply a float32 cotangent by a rounded operand, which runs at float32's speed.
    """
    return product("...i,io->...o", inputs, kernel, dtype)


def _matmul_forward(inputs: jax.Array, kernel: jax.Array, dtype: str) -> tuple[jax.Array, tuple]:
    rounded = inputs.astype(dtype), kernel.astype(dtype)
    return matmul(*rounded, dtype), rounded


def _matmul_backward(dtype: str, rounded: tuple, cotangent: jax.Array) -> tuple[jax.Array, jax.Array]:
    inputs, kernel = rounded
    return product("...o,io->...i", cotangent, kernel, dtype), kernel_gradient(inputs, cotangent, dtype)


def kernel_gradient(inputs: jax.Array, cotangent: jax.Array, dtype: str) -> jax.Array:
    """The gradient of `matmul` by its kernel, summed over all leading axes."""
    inputs, cotangent = inputs.reshape(-1, inputs.shape[-1]), cotangent.reshape(-1, cotangent.shape[-1])
    if not on_cpu():
        return product("ni,no->io", inputs, cotangent, dtype)
    if 2 * (cotangent.size + inputs.shape[1] * cotangent.shape[1]) < inputs.size:  # far less to transpose that way
        return jax.lax.optimization_barrier(kernel_gradient(cotangent, inputs, dtype)).T
    return product("in,no->io", _transposed(inputs.astype(dtype)), cotangent, dtype)


matmul.defvjp(_matmul_forward, _matmul_backward)


def unit(vectors: jax.Array) -> jax.Array:
    """Scales the last axis to length 1. A zero vector stays zero and has a finite gradient."""
    return vectors * jax.lax.rsqrt(jnp.maximum((vectors**2).sum(-1, keepdims=True), 1e-24))
