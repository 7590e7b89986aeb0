"""Crop and convolution of contact images."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.convolution import convolve
from fold_jax.models.layers import kernel_init, random_bits


def crop(images: jax.Array, side: int, seeds: jax.Array | None, site: int) -> jax.Array:
    """A [batch, side, side] window on the middle of each zero-padded contact map of [batch, image, image].

    With `seeds` it is moved along the diagonal at random, as far as a crop of a centred map could be.
    """
    size = images.shape[-1]
    extents = jnp.where((images != 0).any(-1), jnp.arange(1, size + 1), 0).max(-1)
    starts = (extents - side) // 2
    if seeds is not None and size > side:
        starts += (random_bits(seeds, site, ()) % (size - side + 1)).astype(int) - (size - side) // 2
    margin = max(size, side) // 2 + 1
    padded = jnp.pad(images, ((0, 0), (margin, margin), (margin, margin)))
    return jax.vmap(lambda image, start: jax.lax.dynamic_slice(image, (start, start), (side, side)))(
        padded, starts + margin
    )


class ImageConv(nn.Module):
    """A convolution of [row, column, batch, channel]. It has no bias, as batch norm follows."""

    features: int
    width: int
    stride: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", kernel_init, (self.width, self.width, inputs.shape[-1], self.features))
        return convolve(inputs, kernel, self.stride, self.dtype)
