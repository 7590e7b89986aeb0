"""A scanned, length-masked GRU with a backward pass of its own.

Autodiff of a scan adds to the weight gradients at every step, in small products that are bound by memory.
Here time is cut into blocks. Within a block a scan does only what is sequential; the input projection and
the weight gradients are one large product a block. Blocks past the longest sequence are skipped, so a few
compiled lengths cost no more than many. The result equals a plain scan of `gru_cell`.
"""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.numerics import kernel_gradient, product

BLOCK = 8  # steps


class GruWeights(NamedTuple):
    """PyTorch's parameters, transposed: the last axis holds the reset, update and candidate gates."""

    input_kernel: jax.Array
    input_bias: jax.Array
    state_kernel: jax.Array
    state_bias: jax.Array


def gru_cell(from_input: jax.Array, from_state: jax.Array, state: jax.Array) -> tuple[jax.Array, tuple]:
    """PyTorch's update of [batch, dim] from two [batch, 3, dim], and its slopes.

    Each unit depends on its own gates alone, so the slopes are the whole Jacobian: by the three gates of
    `from_state`, by the candidate gate of `from_input` (its other two equal the former's), and by `state`.
    """
    reset = _sigmoid(from_input[:, 0] + from_state[:, 0])
    update = _sigmoid(from_input[:, 1] + from_state[:, 1])
    candidate = jnp.tanh(from_input[:, 2] + reset * from_state[:, 2])
    by_candidate = (1 - update) * (1 - candidate**2)
    by_reset = by_candidate * from_state[:, 2] * reset * (1 - reset)
    by_update = (state - candidate) * update * (1 - update)
    by_state_gates = jnp.stack([by_reset, by_update, by_candidate * reset], axis=1)
    return candidate + update * (state - candidate), (by_state_gates, by_candidate, update)


def _sigmoid(x: jax.Array) -> jax.Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)


def _stow(array: jax.Array, dtype: str) -> jax.Array:
    """Rounds to `dtype` and keeps the bits as integers, which XLA:CPU writes in place, unlike 16-bit floats."""
    return array.astype(dtype).view(f"uint{8 * jnp.dtype(dtype).itemsize}")


def _blocks(inputs: jax.Array, lengths: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Inputs and their mask as [block, step, batch, channel], and how many blocks hold residues."""
    mask = jnp.arange(len(inputs))[:, None, None] < lengths[:, None]
    split = (array.reshape(-1, BLOCK, *array.shape[1:]) for array in (inputs, mask))
    return next(split), next(split), (lengths.max() + BLOCK - 1) // BLOCK


def _forward(weights: GruWeights, inputs: jax.Array, lengths: jax.Array, dtype: str, keep: bool) -> tuple:
    blocks, masks, count = _blocks(_stow(inputs, dtype), lengths)
    batch, dim = len(lengths), len(weights.state_kernel)
    input_kernel, state_kernel = weights.input_kernel.astype(dtype), weights.state_kernel.astype(dtype)

    def step(carry: tuple, now: tuple) -> tuple:
        (state, total), (projected, mask) = carry, now
        from_input = (projected + weights.input_bias).reshape(batch, 3, dim)
        from_state = product("bi,io->bo", state, state_kernel, dtype) + weights.state_bias
        updated, slopes = gru_cell(from_input, from_state.reshape(batch, 3, dim), state)
        kept = [_stow(array, dtype) for array in (state, *slopes)] if keep else []
        return (jnp.where(mask, updated, state), total + jnp.where(mask, updated, 0)), kept

    def block(index: Any, carry: tuple) -> tuple:
        projected = product("tbi,io->tbo", blocks[index].view(dtype), input_kernel, dtype)
        return jax.lax.scan(step, carry, (projected, masks[index]))

    def advance(index: jax.Array, loop: tuple) -> tuple:
        carry, kept = block(index, loop[0])
        put = functools.partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
        return carry, jax.tree.map(put, loop[1], kept)

    start = jnp.zeros((batch, dim)), jnp.zeros((batch, dim))
    tape = [jax.lax.empty((len(blocks), *kept.shape), kept.dtype) for kept in jax.eval_shape(block, 0, start)[1]]
    return jax.lax.fori_loop(0, count, advance, (start, tape))


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def gru_scan(weights: GruWeights, inputs: jax.Array, lengths: jax.Array, dtype: str) -> tuple[jax.Array, jax.Array]:
    """The state after each sequence's last residue and the sum of its states, from [length, batch, channel].

    The length must be a multiple of `BLOCK`.
    """
    return _forward(weights, inputs, lengths, dtype, keep=False)[0]


def _gru_scan_forward(weights: GruWeights, inputs: jax.Array, lengths: jax.Array, dtype: str) -> tuple:
    outputs, tape = _forward(weights, inputs, lengths, dtype, keep=True)
    return outputs, (weights, inputs, lengths, tape)


def _gru_scan_backward(dtype: str, saved: tuple, cotangents: tuple) -> tuple:
    weights, inputs, lengths, tape = saved
    d_last, d_total = cotangents
    blocks, masks, count = _blocks(_stow(inputs, dtype), lengths)
    batch = len(lengths)
    input_kernel, state_kernel = weights.input_kernel.T.astype(dtype), weights.state_kernel.T.astype(dtype)

    def step(d_state: jax.Array, now: tuple) -> tuple:
        mask, by_state_gates, by_candidate, by_state = now
        d_updated = jnp.where(mask, d_state + d_total, 0)
        d_gates = (d_updated[:, None] * by_state_gates.view(dtype)).reshape(batch, -1).astype(dtype)
        d_direct = jnp.where(mask, d_updated * by_state.view(dtype), d_state)
        kept = _stow(d_gates, dtype), _stow(d_updated * by_candidate.view(dtype), dtype)
        return d_direct + product("bo,oi->bi", d_gates, state_kernel, dtype), kept

    def retreat(done: jax.Array, loop: tuple) -> tuple:
        d_state, d_weights, d_inputs = loop
        index = count - 1 - done
        states, *slopes = (array[index] for array in tape)
        kept: Any
        d_state, kept = jax.lax.scan(step, d_state, (masks[index], *slopes), reverse=True)
        d_gates, d_candidate = kept
        d_from_state = d_gates.view(dtype)
        d_from_input = jnp.concatenate([d_gates[..., : -d_candidate.shape[-1]], d_candidate], -1).view(dtype)
        more = GruWeights(
            kernel_gradient(blocks[index].view(dtype), d_from_input, dtype),
            d_from_input.sum((0, 1), dtype=jnp.float32),
            kernel_gradient(states.view(dtype), d_from_state, dtype),
            d_from_state.sum((0, 1), dtype=jnp.float32),
        )
        d_block = product("tbo,oi->tbi", d_from_input, input_kernel, dtype)
        d_inputs = jax.lax.dynamic_update_index_in_dim(d_inputs, d_block, index, 0)
        return d_state, jax.tree.map(jnp.add, d_weights, more), d_inputs

    start = d_last, jax.tree.map(jnp.zeros_like, weights), jnp.zeros(blocks.shape)
    _, d_weights, d_inputs = jax.lax.fori_loop(0, count, retreat, start)
    return d_weights, d_inputs.reshape(inputs.shape), None


gru_scan.defvjp(_gru_scan_forward, _gru_scan_backward)


@jax.custom_vjp
def reverse(inputs: jax.Array, lengths: jax.Array) -> jax.Array:
    """Reverses the residues of [length, batch, channel] and leaves the padding where it is."""
    steps = jnp.arange(len(inputs))[:, None]
    return inputs[jnp.where(steps < lengths, lengths - 1 - steps, steps), jnp.arange(len(lengths))]


# It is its own transpose, which autodiff would compute as a scatter.
reverse.defvjp(lambda x, lengths: (reverse(x, lengths), lengths), lambda lengths, d: (reverse(d, lengths), None))


class GRU(nn.Module):
    """One or two directions over [batch, length, channel]. Gives the last and the mean state, side by side."""

    units: int
    bidirectional: bool
    dtype: str = "float32"

    def _weights(self, direction: str, channels: int) -> GruWeights:
        bound = self.units**-0.5
        shapes = [
            (channels, 3 * self.units),
            (3 * self.units,),
            (self.units, 3 * self.units),
            (3 * self.units,),
        ]
        uniform = functools.partial(jax.random.uniform, minval=-bound, maxval=bound)
        named = zip(GruWeights._fields, shapes, strict=True)
        return GruWeights(*(self.param(f"{direction}_{name}", uniform, shape) for name, shape in named))

    @nn.compact
    def __call__(self, inputs: jax.Array, lengths: jax.Array) -> tuple[jax.Array, jax.Array]:
        steps = jnp.pad(inputs.swapaxes(0, 1), ((0, -inputs.shape[1] % BLOCK), (0, 0), (0, 0)))
        directions = {"forward": steps} | ({"backward": reverse(steps, lengths)} if self.bidirectional else {})
        outputs = [gru_scan(self._weights(name, x.shape[-1]), x, lengths, self.dtype) for name, x in directions.items()]
        last, total = (jnp.concatenate(parts, axis=-1) for parts in zip(*outputs, strict=True))
        return last, total / jnp.maximum(lengths, 1)[:, None]
