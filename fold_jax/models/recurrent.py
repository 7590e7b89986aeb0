"""A scanned, length-masked GRU or LSTM with a backward pass of its own.

Autodiff of a scan adds to the weight gradients at every step, in small products that are bound by memory.
Here time is cut into blocks. Within a block a scan does only what is sequential; the input projection and
the weight gradients are one large product a block. Blocks past the longest lane are skipped, so a few
compiled lengths cost no more than many. The result equals a plain scan of the cell over each row.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.cells import Cell
from fold_jax.models.lanes import Layout, lay_out, move, share_out
from fold_jax.numerics import int8_product, kernel_gradient, on_cpu, product, stow, thin_product

LANES = {"float32": 16, "bfloat16": 32, "float16": 16}  # the fewest that keep a CPU's product near its full rate
_PLACES = 512  # in a block
_WIDE = 1024  # units from which a coarse recurrence multiplies its state in int8
_put = functools.partial(jax.lax.dynamic_update_index_in_dim, axis=0)


class Weights(NamedTuple):
    """PyTorch's parameters, transposed: the last axis holds the gates."""

    input_kernel: jax.Array
    input_bias: jax.Array
    state_kernel: jax.Array
    state_bias: jax.Array


def _in_block(ends: jax.Array, index: jax.Array, size: int) -> jax.Array:
    """The places `ends`, counted from the start of one block. Those outside it become `size`."""
    return jnp.where(ends // size == index, ends % size, size)


def _buffers(shapes: Sequence[Any], count: int, filling: jax.Array) -> list[jax.Array]:
    """Room for `count` of each of the `shapes`, each filled with another value of `filling`, which nothing reads.

    Given zeros, XLA:CPU would fill one buffer, and copy that for the others.
    """
    return [jnp.full((count, *one.shape), filling[number], one.dtype) for number, one in enumerate(shapes)]


def _forward(
    weights: Weights,
    inputs: jax.Array,
    starts: jax.Array,
    ends: jax.Array,
    cell: Cell,
    dtype: str,
    *,
    keep: bool = False,
    coarse: bool = False,
) -> tuple:
    blocks, (count, steps, lanes, _), dim = stow(inputs, dtype), inputs.shape, len(weights.state_kernel)
    # An array for each gate: XLA:CPU does not vectorise a step that cuts its gates out of one.
    input_kernels = jnp.split(weights.input_kernel.astype(dtype), cell.gates, axis=-1)
    by_state_kernel = int8_product(weights.state_kernel) if coarse else thin_product(weights.state_kernel, dtype)

    def update(state: tuple, projected: Sequence[jax.Array]) -> tuple:
        from_input = list(map(jnp.add, projected, jnp.split(weights.input_bias, cell.gates)))
        from_state = jnp.split(by_state_kernel(state[0]) + weights.state_bias, cell.gates, axis=-1)
        updated, slopes = cell.forward(from_input, from_state, state)
        return updated, [stow(array, dtype) for array in (state[0], *slopes)] if keep else []

    def step(loop: tuple, now: tuple) -> tuple:
        time, projected, start = now
        state, kept = update(tuple(jnp.where(start, 0, array) for array in loop[0]), projected)
        return (state, [_put(*pair, time) for pair in zip(loop[1], kept, strict=True)]), state[0]

    def advance(index: jax.Array, loop: tuple) -> tuple:
        state, tape, last, every = loop
        projected = [product("tbi,io->tbo", blocks[index].view(dtype), kernel, dtype) for kernel in input_kernels]
        now = index * steps + jnp.arange(steps), projected, starts[index]
        outputs: jax.Array
        (state, tape), outputs = jax.lax.scan(step, (state, tape), now)
        last += jnp.take(outputs.reshape(-1, dim), _in_block(ends, index, steps * lanes), 0, fill_value=0)
        return state, tape, last, _put(every, outputs, index)

    state = (jnp.zeros((lanes, dim)),) * cell.states
    kept = jax.eval_shape(update, state, state[:1] * cell.gates)[1]
    every, *tape = _buffers([state[0], *kept], count * steps, weights.state_bias)
    start = state, tape, jnp.zeros((len(ends), dim)), every.reshape(count, steps, lanes, dim)
    _, tape, *outputs = jax.lax.fori_loop(0, ends.max() // (steps * lanes) + 1, advance, start)
    return tuple(outputs), tape


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def scan(weights: Weights, inputs: jax.Array, starts: jax.Array, ends: jax.Array, cell: Cell, dtype: str) -> tuple:
    """For [block, step, lane, channel], the outputs at the places `ends`, and all of them up to the last of those.

    `starts` set the state to zero. A caller that uses only the first result does not pay for the second.
    """
    return _forward(weights, inputs, starts, ends, cell, dtype)[0]


def _scan_forward(
    weights: Weights, inputs: jax.Array, starts: jax.Array, ends: jax.Array, cell: Cell, dtype: str
) -> tuple:
    outputs, tape = _forward(weights, inputs, starts, ends, cell, dtype, keep=True)
    return outputs, (weights, inputs, starts, ends, tape)


def _scan_backward(cell: Cell, dtype: str, saved: tuple, cotangents: tuple) -> tuple:
    (weights, inputs, starts, ends, (states, *slopes)), (d_last, d_every) = saved, cotangents
    blocks, (_, steps, lanes, _), dim = stow(inputs, dtype), inputs.shape, len(weights.state_kernel)
    input_kernel, by_state_kernel = weights.input_kernel.T.astype(dtype), thin_product(weights.state_kernel.T, dtype)
    count = ends.max() // (steps * lanes) + 1

    def step(d_state: tuple, now: tuple) -> tuple:
        time, start, d_output = now
        d_updated = d_state[0] + d_output, *d_state[1:]
        d_gates, d_others, d_direct = cell.backward(d_updated, tuple(array[time].view(dtype) for array in slopes))
        d_gates = d_gates.reshape(lanes, -1).astype(dtype)
        d_state = d_direct[0] + by_state_kernel(d_gates), *d_direct[1:]
        kept = [stow(array, dtype) for array in (d_gates, *d_others)]
        return tuple(jnp.where(start, 0, array) for array in d_state), kept

    def retreat(done: jax.Array, loop: tuple) -> tuple:
        d_state, d_weights, d_inputs = loop
        index = count - 1 - done
        d_outputs = d_every[index].reshape(-1, dim).at[_in_block(ends, index, steps * lanes)].add(d_last)
        now = index * steps + jnp.arange(steps), starts[index], d_outputs.reshape(steps, lanes, dim)
        kept: Any
        d_state, kept = jax.lax.scan(step, d_state, now, reverse=True)
        d_gates, *d_others = kept
        d_from_state = d_gates.view(dtype)
        d_from_input = jnp.concatenate([d_gates[..., : (cell.gates - len(d_others)) * dim], *d_others], -1).view(dtype)
        more = Weights(
            kernel_gradient(blocks[index].view(dtype), d_from_input, dtype),
            d_from_input.sum((0, 1), dtype=jnp.float32),
            kernel_gradient(states.reshape(-1, steps, lanes, dim)[index].view(dtype), d_from_state, dtype),
            d_from_state.sum((0, 1), dtype=jnp.float32),
        )
        d_block = product("tbo,oi->tbi", d_from_input, input_kernel, dtype)
        return d_state, jax.tree.map(jnp.add, d_weights, more), _put(d_inputs, d_block, index)

    start = (jnp.zeros((lanes, dim)),) * cell.states, jax.tree.map(jnp.zeros_like, weights), jnp.zeros(inputs.shape)
    _, d_weights, d_inputs = jax.lax.fori_loop(0, count, retreat, start)
    return d_weights, d_inputs, None, None


scan.defvjp(_scan_forward, _scan_backward)


class Recurrent(nn.Module):
    """One or two directions over [batch, length, channel], side by side.

    Gives each row's last output, and the output at every position, with zeros for padding.
    """

    cell: Cell
    units: int
    bidirectional: bool
    dtype: str = "float32"
    coarse: bool = False  # for inference: a wide state is multiplied in int8

    def _weights(self, direction: str, channels: int) -> Weights:
        bound, gates = self.units**-0.5, self.cell.gates * self.units
        uniform = functools.partial(jax.random.uniform, minval=-bound, maxval=bound)
        named = zip(Weights._fields, [(channels, gates), (gates,), (self.units, gates), (gates,)], strict=True)
        return Weights(*(self.param(f"{direction}_{name}", uniform, shape) for name, shape in named))

    def _run(self, direction: str, inputs: jax.Array, layout: Layout, blocks: int) -> tuple:
        packed = move(inputs, layout.residues, layout.places)
        split = (array.reshape(blocks, -1, *array.shape[1:]) for array in (packed, layout.starts[..., None]))
        weights = self._weights(direction, inputs.shape[-1])
        arguments: tuple = weights, *split, layout.places.max(1), self.cell, self.dtype
        coarse = self.coarse and self.units >= _WIDE
        last, every = _forward(*arguments, coarse=True)[0] if coarse else scan(*arguments)
        return last, move(every.reshape(-1, *every.shape[2:]), layout.places, layout.residues)

    @nn.compact
    def __call__(self, inputs: jax.Array, lengths: jax.Array) -> tuple[jax.Array, jax.Array]:
        batch, length, _ = inputs.shape
        lanes = min(batch, LANES[self.dtype]) if on_cpu() else batch  # an accelerator wants few steps
        steps = -(-batch // lanes) * length
        blocks = -(-steps // min(max(_PLACES // lanes, 8), 32))
        shape, firsts = (blocks * -(-steps // blocks), lanes), share_out(lengths, lanes)
        directions = ["forward", "backward"][: 1 + self.bidirectional]
        layouts = {name: lay_out(firsts, lengths, length, shape, name == "backward") for name in directions}
        last, every = zip(*(self._run(name, inputs, layout, blocks) for name, layout in layouts.items()), strict=True)
        return jnp.concatenate(last, -1), jnp.concatenate(every, -1)
