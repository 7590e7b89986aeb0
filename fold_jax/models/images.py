"""Crop and convolution of contact images."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.convolution import convolve
from fold_jax.models.layers import kernel_init, max_pool, random_bits
from fold_jax.numerics import on_cpu

# On a CPU, large images go through a layer in groups: before the pool, a whole batch of them takes gigabytes.
_LARGE, _GROUP = 128, 16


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


class PooledConv(nn.Module):
    """A convolution of [row, column, batch, channel], without a bias, then a max-pool whose windows overlap by one."""

    features: int
    width: int
    stride: int
    pool: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        side, _, batch, channels = inputs.shape
        kernel = self.param("kernel", kernel_init, (self.width, self.width, channels, self.features))

        def layer(images: jax.Array) -> jax.Array:
            images = convolve(images, kernel, self.stride, self.dtype)
            for axis in (0, 1) if self.pool > 1 else ():
                images = max_pool(images, min(self.pool + 1, images.shape[axis]), self.pool, axis)
            return images

        if side < _LARGE or batch % _GROUP or not on_cpu():
            return layer(inputs)
        pooled = jax.lax.map(layer, jnp.moveaxis(inputs.reshape(side, side, -1, _GROUP, channels), 2, 0))
        return jnp.moveaxis(pooled, 0, 2).reshape(*pooled.shape[1:3], batch, self.features)
