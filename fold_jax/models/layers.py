"""Convolution, max-pool, batch norm and dropout for padded sequences."""

import functools
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from fold_jax.numerics import matmul

# Uniform within 1/sqrt(fan-in), as in PyTorch, which the paper's settings were tuned with.
kernel_init = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
_EPSILON = 1e-5


class Dense(nn.Module):
    """A dense layer on the mixed-precision product."""

    features: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", kernel_init, (inputs.shape[-1], self.features))
        return matmul(inputs, kernel, self.dtype) + self.param("bias", nn.initializers.zeros, (self.features,))


def length_mask(array: jax.Array, lengths: jax.Array) -> jax.Array:
    """Which positions of [batch, length, channel] are real, as [batch, length, 1]."""
    return (jnp.arange(array.shape[1]) < lengths[:, None])[..., None]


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


def _taps(inputs: jax.Array, window: int, stride: int, axis: int) -> list[jax.Array]:
    """The first value of every window, the second, and so on."""
    reach = inputs.shape[axis] - window + 1
    return [jax.lax.slice_in_dim(inputs, tap, tap + reach, stride, axis) for tap in range(window)]


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2, 3))
def max_pool(inputs: jax.Array, window: int, stride: int, axis: int) -> jax.Array:
    """Equals `nn.max_pool` along one axis, whose gradient is a scatter that XLA:CPU does value by value."""
    return functools.reduce(jnp.maximum, _taps(inputs, window, stride, axis))


def _max_pool_forward(inputs: jax.Array, window: int, stride: int, axis: int) -> tuple[jax.Array, tuple]:
    pooled, winners = max_pool(inputs, window, stride, axis), jnp.uint8(0)
    for tap, values in reversed(list(enumerate(_taps(inputs, window, stride, axis)))):
        winners = jnp.where(values == pooled, np.uint8(tap), winners)
    return pooled, (winners, jnp.zeros((*inputs.shape, 0)))  # an empty array carries the shape


def _max_pool_backward(window: int, stride: int, axis: int, saved: tuple, cotangent: jax.Array) -> tuple[jax.Array]:
    winners, zeros = saved[0], jnp.zeros(saved[1].shape[:-1])
    taps = jnp.arange(window, dtype=jnp.uint8).reshape(-1, *[1] * (zeros.ndim - axis - 1))

    def add_window(index: jax.Array, total: jax.Array) -> jax.Array:
        winner, share = (jax.lax.dynamic_index_in_dim(array, index, axis) for array in (winners, cotangent))
        before = jax.lax.dynamic_slice_in_dim(total, index * stride, window, axis) if window > stride else 0
        after = before + jnp.where(winner == taps, share, 0)
        return jax.lax.dynamic_update_slice_in_dim(total, after, index * stride, axis)

    def at_once() -> jax.Array:
        spread = jax.linear_transpose(lambda inputs: _taps(inputs, window, stride, axis), zeros)
        return spread([jnp.where(winners == tap, cotangent, 0) for tap in range(window)])[0]

    # XLA:CPU would fuse `at_once` with its neighbours into one loop that it cannot vectorise.
    by_window = functools.partial(jax.lax.fori_loop, 0, cotangent.shape[axis], add_window, zeros)
    return (jax.lax.platform_dependent(cpu=by_window, default=at_once),)


max_pool.defvjp(_max_pool_forward, _max_pool_backward)


def _renormalized(
    mean: jax.Array, variance: jax.Array, running_mean: jax.Array, running_variance: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The batch's statistics, moved onto the running ones by a constant ratio and shift, within Ioffe's limits."""
    spread, usual = jnp.sqrt(variance + _EPSILON), jnp.sqrt(running_variance + _EPSILON)
    spread /= jax.lax.stop_gradient(jnp.clip(spread / usual, 1 / 3, 3))
    shift = jax.lax.stop_gradient(jnp.clip((mean - running_mean) / usual, -5, 5))
    return mean - shift * spread, spread**2 - _EPSILON


class MaskedBatchNorm(nn.Module):
    """Batch norm whose statistics count real residues only, on all devices together.

    With `renormalize`, training sees the values that the running statistics give, and keeps the gradient through the
    batch's own (Ioffe, 2017). Sequences of one length are otherwise normalised unlike those of any other.
    """

    axis_name: str | None = None
    renormalize: bool = False
    momentum: float = 0.9

    @nn.compact
    def __call__(self, inputs: jax.Array, mask: jax.Array, training: bool) -> jax.Array:
        channels = inputs.shape[-1:]
        running_mean = self.variable("statistics", "mean", jnp.zeros, channels)
        running_variance = self.variable("statistics", "variance", jnp.ones, channels)
        mean, variance = running_mean.value, running_variance.value
        if training and not self.is_initializing():  # which would compile the whole network for nothing
            real = jnp.where(mask, inputs, 0)
            axes, places = tuple(range(inputs.ndim - 1)), math.prod(inputs.shape[:-1]) // mask.size
            sums = places * mask.sum(dtype=jnp.float32), real.sum(axes), (real**2).sum(axes)
            count, total, squares = jax.lax.psum(sums, self.axis_name) if self.axis_name else sums
            mean = total / count
            variance = jnp.maximum(squares / count - mean**2, 0)
            running_mean.value += (1 - self.momentum) * (mean - running_mean.value)
            running_variance.value += (1 - self.momentum) * (variance - running_variance.value)
            if self.renormalize:
                mean, variance = _renormalized(mean, variance, running_mean.value, running_variance.value)
        scale = self.param("scale", nn.initializers.ones, channels) * jax.lax.rsqrt(variance + _EPSILON)
        return inputs * scale + (self.param("bias", nn.initializers.zeros, channels) - mean * scale)


def _mix(bits: jax.Array) -> jax.Array:
    """MurmurHash3's 32-bit finaliser."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def random_bits(seeds: jax.Array, site: int, shape: tuple[int, ...]) -> jax.Array:
    """[batch, *shape] from a hash of each row's uint32 seed, the `site` in the network and the place in the row.

    A hash costs a fraction of Threefry, and gives a row the same bits on any device and at any padding.
    """
    places = jnp.arange(math.prod(shape), dtype=jnp.uint32) * np.uint32(0x9E3779B1)
    return _mix(_mix(_mix(seeds) + np.uint32(site))[:, None] + places).reshape(-1, *shape)


def dropout(inputs: jax.Array, rate: float, seeds: jax.Array | None, site: int) -> jax.Array:
    """Dropout by `random_bits`, or none without `seeds`."""
    if seeds is None or rate == 0:
        return inputs
    kept = random_bits(seeds, site, inputs.shape[1:]) >= np.uint32(rate * 2**32)
    return jnp.where(kept, inputs * (1 / (1 - rate)), 0)
