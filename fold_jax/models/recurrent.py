"""A scanned, length-masked GRU or LSTM with a backward pass of its own.

Autodiff of a scan adds to the weight gradients at every step, in small products that are bound by memory.
Here time is cut into blocks. Within a block a scan does only what is sequential; the input projection and
the weight gradients are one large product a block. Blocks past the longest sequence are skipped, so a few
compiled lengths cost no more than many. The result equals a plain scan of the cell.
"""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.cells import Cell
from fold_jax.numerics import kernel_gradient, product

BLOCK = 8  # steps


class Weights(NamedTuple):
    """PyTorch's parameters, transposed: the last axis holds the gates."""

    input_kernel: jax.Array
    input_bias: jax.Array
    state_kernel: jax.Array
    state_bias: jax.Array


def _stow(array: jax.Array, dtype: str) -> jax.Array:
    """Rounds to `dtype` and keeps the bits as integers, which XLA:CPU writes in place, unlike 16-bit floats."""
    return array.astype(dtype).view(f"uint{8 * jnp.dtype(dtype).itemsize}")


def _block_length(length: int) -> int:
    """A short input, such as the rows of a pooled image, is one block, which needs no padding."""
    return length if length < 2 * BLOCK else BLOCK


def _split(steps: jax.Array) -> jax.Array:
    return steps.reshape(-1, _block_length(len(steps)), *steps.shape[1:])


def _blocks(inputs: jax.Array, lengths: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Inputs and their mask as [block, step, batch, channel], and how many blocks hold residues."""
    mask = jnp.arange(len(inputs))[:, None, None] < lengths[:, None]
    return _split(inputs), _split(mask), -(-lengths.max() // _block_length(len(inputs)))


def _forward(
    weights: Weights, inputs: jax.Array, lengths: jax.Array, cell: Cell, every: bool, dtype: str, keep: bool
) -> tuple:
    blocks, masks, count = _blocks(_stow(inputs, dtype), lengths)
    batch, dim = len(lengths), len(weights.state_kernel)
    input_kernel, state_kernel = weights.input_kernel.astype(dtype), weights.state_kernel.astype(dtype)

    def step(carry: tuple, now: tuple) -> tuple:
        (state, total), (projected, mask) = carry, now
        from_input = (projected + weights.input_bias).reshape(batch, cell.gates, dim)
        from_state = product("bi,io->bo", state[0], state_kernel, dtype) + weights.state_bias
        updated, slopes = cell.forward(from_input, from_state.reshape(from_input.shape), state)
        kept = [_stow(array, dtype) for array in (state[0], *slopes)] if keep else []
        state = jax.tree.map(functools.partial(jnp.where, mask), updated, state)
        output = jnp.where(mask, state[0], 0)
        return ((state, total), (output, kept)) if every else ((state, total + output), (None, kept))

    def block(index: Any, carry: tuple) -> tuple:
        projected = product("tbi,io->tbo", blocks[index].view(dtype), input_kernel, dtype)
        return jax.lax.scan(step, carry, (projected, masks[index]))

    def advance(index: jax.Array, loop: tuple) -> tuple:
        carry, written = block(index, loop[0])
        put = functools.partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
        return carry, jax.tree.map(put, loop[1], written)

    start = (jnp.zeros((batch, dim)),) * cell.states, jnp.zeros((batch, dim))
    outputs = jnp.zeros((*blocks.shape[:-1], dim)) if every else None
    tape = [jax.lax.empty((len(blocks), *kept.shape), kept.dtype) for kept in jax.eval_shape(block, 0, start)[1][1]]
    (state, total), (outputs, tape) = jax.lax.fori_loop(0, count, advance, (start, (outputs, tape)))
    return (state[0], total if outputs is None else outputs.reshape(-1, batch, dim)), tape


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4, 5))
def scan(
    weights: Weights, inputs: jax.Array, lengths: jax.Array, cell: Cell, every: bool, dtype: str
) -> tuple[jax.Array, jax.Array]:
    """From [length, batch, channel] in whole blocks, each sequence's last output, and `every` output or their sum."""
    return _forward(weights, inputs, lengths, cell, every, dtype, keep=False)[0]


def _scan_forward(weights: Weights, inputs: jax.Array, lengths: jax.Array, *static: Any) -> tuple:
    outputs, tape = _forward(weights, inputs, lengths, *static, keep=True)  # type: ignore[misc]
    return outputs, (weights, inputs, lengths, tape)


def _scan_backward(cell: Cell, every: bool, dtype: str, saved: tuple, cotangents: tuple) -> tuple:
    weights, inputs, lengths, tape = saved
    d_last, d_outputs = cotangents
    blocks, masks, count = _blocks(_stow(inputs, dtype), lengths)
    input_kernel, state_kernel = weights.input_kernel.T.astype(dtype), weights.state_kernel.T.astype(dtype)

    def step(d_state: tuple, now: tuple) -> tuple:
        mask, d_output, slopes = now
        d_updated = d_state[0] + (d_output if every else d_outputs), *d_state[1:]
        d_gates, d_others, d_direct = cell.backward(
            tuple(jnp.where(mask, array, 0) for array in d_updated), tuple(array.view(dtype) for array in slopes)
        )
        d_gates = d_gates.reshape(len(lengths), -1).astype(dtype)
        d_first, *d_rest = jax.tree.map(functools.partial(jnp.where, mask), d_direct, d_state)
        d_first += product("bo,oi->bi", d_gates, state_kernel, dtype)
        return (d_first, *d_rest), [_stow(array, dtype) for array in (d_gates, *d_others)]

    def retreat(done: jax.Array, loop: tuple) -> tuple:
        d_state, d_weights, d_inputs = loop
        index = count - 1 - done
        states, *slopes = (array[index] for array in tape)
        steps = masks[index], _split(d_outputs)[index] if every else None, slopes
        kept: Any
        d_state, kept = jax.lax.scan(step, d_state, steps, reverse=True)
        d_gates, *d_others = kept
        shared = (cell.gates - len(d_others)) * len(weights.state_kernel)
        d_from_state = d_gates.view(dtype)
        d_from_input = jnp.concatenate([d_gates[..., :shared], *d_others], -1).view(dtype)
        more = Weights(
            kernel_gradient(blocks[index].view(dtype), d_from_input, dtype),
            d_from_input.sum((0, 1), dtype=jnp.float32),
            kernel_gradient(states.view(dtype), d_from_state, dtype),
            d_from_state.sum((0, 1), dtype=jnp.float32),
        )
        d_block = product("tbo,oi->tbi", d_from_input, input_kernel, dtype)
        d_inputs = jax.lax.dynamic_update_index_in_dim(d_inputs, d_block, index, 0)
        return d_state, jax.tree.map(jnp.add, d_weights, more), d_inputs

    d_state = d_last, *[jnp.zeros_like(d_last)] * (cell.states - 1)
    start = d_state, jax.tree.map(jnp.zeros_like, weights), jnp.zeros(blocks.shape)
    _, d_weights, d_inputs = jax.lax.fori_loop(0, count, retreat, start)
    return d_weights, d_inputs.reshape(inputs.shape), None


scan.defvjp(_scan_forward, _scan_backward)


@jax.custom_vjp
def reverse(inputs: jax.Array, lengths: jax.Array) -> jax.Array:
    """Reverses the residues of [length, batch, channel] and leaves the padding where it is."""
    steps = jnp.arange(len(inputs))[:, None]
    return inputs[jnp.where(steps < lengths, lengths - 1 - steps, steps), jnp.arange(len(lengths))]


# It is its own transpose, which autodiff would compute as a scatter.
reverse.defvjp(lambda x, lengths: (reverse(x, lengths), lengths), lambda lengths, d: (reverse(d, lengths), None))


class Recurrent(nn.Module):
    """One or two directions over [batch, length, channel], side by side.

    Gives the last output and the mean one; or, in place of the mean, `every` position's, with zeros for padding.
    """

    cell: Cell
    units: int
    bidirectional: bool
    dtype: str = "float32"
    every: bool = False

    def _weights(self, direction: str, channels: int) -> Weights:
        bound, gates = self.units**-0.5, self.cell.gates * self.units
        uniform = functools.partial(jax.random.uniform, minval=-bound, maxval=bound)
        named = zip(Weights._fields, [(channels, gates), (gates,), (self.units, gates), (gates,)], strict=True)
        return Weights(*(self.param(f"{direction}_{name}", uniform, shape) for name, shape in named))

    @nn.compact
    def __call__(self, inputs: jax.Array, lengths: jax.Array) -> tuple[jax.Array, jax.Array]:
        _, length, channels = inputs.shape
        steps = jnp.pad(inputs.swapaxes(0, 1), ((0, -length % _block_length(length)), (0, 0), (0, 0)))

        def run(direction: str, steps: jax.Array) -> tuple[jax.Array, jax.Array]:
            return scan(self._weights(direction, channels), steps, lengths, self.cell, self.every, self.dtype)

        directions = [run("forward", steps)]
        if self.bidirectional:
            last, outputs = run("backward", reverse(steps, lengths))
            directions.append((last, reverse(outputs, lengths) if self.every else outputs))
        last, outputs = (jnp.concatenate(parts, axis=-1) for parts in zip(*directions, strict=True))
        return last, outputs[:length].swapaxes(0, 1) if self.every else outputs / jnp.maximum(lengths, 1)[:, None]
