"""Convolution, batch norm and dropout for padded sequences."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from fold_jax.numerics import matmul

# Uniform within 1/sqrt(fan-in), as in PyTorch, which the paper's settings were tuned with.
kernel_init = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class Dense(nn.Module):
    """A dense layer on the mixed-precision product."""

    features: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", kernel_init, (inputs.shape[-1], self.features))
        return matmul(inputs, kernel, self.dtype) + self.param("bias", nn.initializers.zeros, (self.features,))


def _shift(array: jax.Array, offset: int) -> jax.Array:
    """Position i takes position i + offset of [batch, length, channel], or zero past the ends."""
    return jax.lax.pad(array, 0.0, ((0, 0, 0), (-offset, offset, 0), (0, 0, 0)))


class Conv(nn.Module):
    """Equals `nn.Conv` with SAME padding at odd widths, as one matmul: XLA:CPU's convolutions are slower."""

    features: int
    width: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", kernel_init, (self.width, inputs.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        offsets = range(-(self.width // 2), self.width // 2 + 1)
        # Shifted copies are made of whichever side has fewer channels.
        if inputs.shape[-1] <= self.features:
            windows = jnp.concatenate([_shift(inputs, offset) for offset in offsets], axis=-1)
            return matmul(windows, kernel.reshape(-1, self.features), self.dtype) + bias
        taps = matmul(inputs, jnp.concatenate(list(kernel), axis=-1), self.dtype)
        return sum(map(_shift, jnp.split(taps, self.width, axis=-1), offsets), bias)


class MaskedBatchNorm(nn.Module):
    """Batch norm whose statistics count real residues only, on all devices together."""

    axis_name: str | None = None
    momentum: float = 0.9

    @nn.compact
    def __call__(self, inputs: jax.Array, mask: jax.Array, training: bool) -> jax.Array:
        channels = inputs.shape[-1:]
        running_mean = self.variable("statistics", "mean", jnp.zeros, channels)
        running_variance = self.variable("statistics", "variance", jnp.ones, channels)
        mean, variance = running_mean.value, running_variance.value
        if training:
            real = jnp.where(mask, inputs, 0)
            sums = mask.sum(dtype=jnp.float32), real.sum((0, 1)), (real**2).sum((0, 1))
            count, total, squares = jax.lax.psum(sums, self.axis_name) if self.axis_name else sums
            mean = total / count
            variance = jnp.maximum(squares / count - mean**2, 0)
            running_mean.value += (1 - self.momentum) * (mean - running_mean.value)
            running_variance.value += (1 - self.momentum) * (variance - running_variance.value)
        scale = self.param("scale", nn.initializers.ones, channels) * jax.lax.rsqrt(variance + 1e-5)
        return inputs * scale + (self.param("bias", nn.initializers.zeros, channels) - mean * scale)


def _mix(bits: jax.Array) -> jax.Array:
    """MurmurHash3's 32-bit finaliser."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def dropout(inputs: jax.Array, rate: float, seeds: jax.Array | None, site: int) -> jax.Array:
    """Dropout from a hash of each row's uint32 seed, the `site` in the network and the place in the row.

    A hash costs a fraction of Threefry, and gives a row the same mask on any device and at any padding.
    """
    if seeds is None or rate == 0:
        return inputs
    places = jnp.arange(math.prod(inputs.shape[1:]), dtype=jnp.uint32) * np.uint32(0x9E3779B1)
    bits = _mix(_mix(_mix(seeds) + np.uint32(site))[:, None] + places).reshape(inputs.shape)
    return jnp.where(bits >= np.uint32(rate * 2**32), inputs * (1 / (1 - rate)), 0)
