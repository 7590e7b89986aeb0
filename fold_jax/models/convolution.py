"""Convolution of [row, column, batch, channel] square images, zero-padded by half the kernel's odd width.

With the batch inside, whatever is done along rows or columns moves long runs of memory.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax.numerics import product

# Where Winograd's polynomials are evaluated, besides infinity. With all of them, results are good to 1e-4.
_POINTS = np.array([0, 1, -1, 2, -2, 1 / 2, -1 / 2, 3 / 2])
_MANY = 96  # channels, from which on the products that Winograd saves outweigh its transforms


def plain(images: jax.Array, kernel: jax.Array, stride: int, dtype: str) -> jax.Array:
    """XLA's own, which is cuDNN's on a GPU."""
    return jax.lax.conv_general_dilated(
        images.astype(dtype),
        kernel.astype(dtype),
        (stride, stride),
        [(len(kernel) // 2,) * 2] * 2,
        dimension_numbers=("HWNC", "HWIO", "HWNC"),
        precision=jax.lax.Precision.HIGHEST if dtype == "float32" else None,
    ).astype(jnp.float32)


def by_windows(images: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Equals `plain` for one input channel, as one product. Its kernel's gradient is three times as fast on a CPU."""
    side, width = len(images), len(kernel)
    padded = jnp.pad(images[..., 0], [(width // 2,) * 2] * 2 + [(0, 0)])
    taps = [padded[i : i + side : stride, j : j + side : stride] for i, j in itertools.product(range(width), repeat=2)]
    outputs = product("kn,ko->no", jnp.stack(taps).reshape(width**2, -1), kernel.reshape(width**2, -1), "float32")
    return outputs.reshape(*taps[0].shape, -1)


def _transforms(side: int, width: int, stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along one axis: input to [point, tile, phase], kernel to [point, phase], and [point, tile] to output.

    A strided convolution is the sum of a dense one for each phase of the stride.
    """
    taps, outputs = -(-width // stride), -(-side // stride)
    tiles = -(-outputs // (len(_POINTS) + 2 - taps))
    tile = -(-outputs // tiles)
    points = tile + taps - 1

    def powers(count: int) -> np.ndarray:
        return np.vstack([_POINTS[: points - 1, None] ** np.arange(count), np.eye(count)[-1]])

    places = np.arange(points)[:, None, None] + tile * np.arange(tiles)[:, None]
    windows = (stride * places + np.arange(stride) - width // 2)[..., None] == np.arange(side)
    phases = np.eye(taps * stride, width).reshape(taps, stride, width)
    return (
        np.tensordot(np.linalg.inv(powers(points)).T, windows, 1),
        np.tensordot(powers(taps), phases, 1),
        np.einsum("st,pm->smpt", np.eye(tiles), powers(tile)).reshape(tiles * tile, -1)[:outputs],
    )


def _along_both(matrix: np.ndarray, images: jax.Array) -> jax.Array:
    """Maps the first two axes, in products that need no transposed copy."""
    rows = product("uh,hr->ur", jnp.asarray(matrix), images.reshape(len(images), -1), "float32")
    repeated = jnp.broadcast_to(matrix, (len(matrix), *matrix.shape))
    return product("uvw,uwr->uvr", repeated, rows.reshape(len(matrix), len(images), -1), "float32")


def winograd(images: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Equals `plain` with about a third of its multiplications (Lavin and Gray, 2016). It needs float32."""
    (side, _, batch, channels), width = images.shape, len(kernel)
    from_input, from_kernel, to_output = _transforms(side, width, stride)
    points, tiles = from_input.shape[:2]
    inputs = _along_both(from_input.reshape(-1, side), images).reshape(*from_input.shape[:3] * 2, batch, channels)
    inputs = inputs.transpose(0, 3, 1, 4, 6, 2, 5, 7).reshape(points**2, tiles**2 * batch, -1)
    from_kernel = np.einsum("aph,bqw->abpqhw", from_kernel, from_kernel).reshape(-1, width**2)
    weights = product("nk,kr->nr", jnp.asarray(from_kernel), kernel.reshape(width**2, -1), "float32")
    outputs = product("pni,pio->pno", inputs, weights.reshape(points**2, inputs.shape[-1], -1), "float32")
    outputs = outputs.reshape(points, points, tiles, tiles, -1).swapaxes(1, 2)
    outputs = _along_both(to_output, outputs.reshape(points * tiles, points * tiles, -1))
    return outputs.reshape(*outputs.shape[:2], batch, -1)


def convolve(images: jax.Array, kernel: jax.Array, stride: int, dtype: str) -> jax.Array:
    """The quickest of the three. XLA:CPU's convolutions are float32 in any case."""
    width, _, channels, _ = kernel.shape
    usual = functools.partial(plain, stride=stride, dtype=dtype)
    if channels > 1 and (channels < _MANY or not 1 < -(-width // stride) <= 3):
        return usual(images, kernel)
    on_cpu = functools.partial(by_windows if channels == 1 else winograd, stride=stride)
    return jax.lax.platform_dependent(images, kernel, cpu=on_cpu, default=usual)
