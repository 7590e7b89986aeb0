"""A scanned, length-masked GRU or LSTM with a backward pass of its own.

Autodiff of a scan adds to the weight gradients at every step, in small products that are bound by memory.
Here time is cut into blocks. Within a block a scan does only what is sequential; the input projection and
the weight gradients are one large product a block. Blocks past the longest lane are skipped, so a few
compiled lengths cost no more than many. The result equals a plain scan of the cell over each row.
"""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.cells import Cell
from fold_jax.models.lanes import Layout, lay_out, move, share_out
from fold_jax.numerics import kernel_gradient, on_cpu, product, stow, thin_product

LANES = {"float32": 16, "bfloat16": 32, "float16": 16}  # the fewest that keep a CPU's product near its full rate
_PLACES = 512  # in a block


class Weights(NamedTuple):
    """PyTorch's parameters, transposed: the last axis holds the gates."""

    input_kernel: jax.Array
    input_bias: jax.Array
    state_kernel: jax.Array
    state_bias: jax.Array


def _forward(
    weights: Weights, inputs: jax.Array, starts: jax.Array, count: jax.Array, cell: Cell, dtype: str, keep: bool
) -> tuple:
    blocks, lanes, dim = stow(inputs, dtype), inputs.shape[2], len(weights.state_kernel)
    # An array for each gate: XLA:CPU does not vectorise a step that cuts its gates out of one.
    input_kernels = jnp.split(weights.input_kernel.astype(dtype), cell.gates, axis=-1)
    by_state_kernel = thin_product(weights.state_kernel, dtype)

    def step(state: tuple, now: tuple) -> tuple:
        projected, start = now
        state = tuple(jnp.where(start, 0, array) for array in state)
        from_input = list(map(jnp.add, projected, jnp.split(weights.input_bias, cell.gates)))
        from_state = jnp.split(by_state_kernel(state[0]) + weights.state_bias, cell.gates, axis=-1)
        updated, slopes = cell.forward(from_input, from_state, state)
        return updated, (updated[0], [stow(array, dtype) for array in (state[0], *slopes)] if keep else [])

    def block(index: Any, state: tuple) -> tuple:
        projected = [product("tbi,io->tbo", blocks[index].view(dtype), kernel, dtype) for kernel in input_kernels]
        return jax.lax.scan(step, state, (projected, starts[index]))

    def advance(index: jax.Array, loop: tuple) -> tuple:
        state, written = block(index, loop[0])
        put = functools.partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
        return state, jax.tree.map(put, loop[1], written)

    state = (jnp.zeros((lanes, dim)),) * cell.states
    shapes = jax.eval_shape(block, 0, state)[1]
    empty = jax.tree.map(lambda one: jax.lax.empty((len(blocks), *one.shape), one.dtype), shapes)
    return jax.lax.fori_loop(0, count, advance, (state, empty))[1]


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def scan(weights: Weights, inputs: jax.Array, starts: jax.Array, count: jax.Array, cell: Cell, dtype: str) -> jax.Array:
    """The outputs of the first `count` blocks of [block, step, lane, channel]. `starts` set the state to zero."""
    return _forward(weights, inputs, starts, count, cell, dtype, keep=False)[0]


def _scan_forward(
    weights: Weights, inputs: jax.Array, starts: jax.Array, count: jax.Array, cell: Cell, dtype: str
) -> tuple:
    outputs, tape = _forward(weights, inputs, starts, count, cell, dtype, keep=True)
    return outputs, (weights, inputs, starts, count, tape)


def _scan_backward(cell: Cell, dtype: str, saved: tuple, d_outputs: jax.Array) -> tuple:
    weights, inputs, starts, count, tape = saved
    blocks, lanes, dim = stow(inputs, dtype), inputs.shape[2], len(weights.state_kernel)
    input_kernel, by_state_kernel = weights.input_kernel.T.astype(dtype), thin_product(weights.state_kernel.T, dtype)

    def step(d_state: tuple, now: tuple) -> tuple:
        start, d_output, slopes = now
        d_updated = d_state[0] + d_output, *d_state[1:]
        d_gates, d_others, d_direct = cell.backward(d_updated, tuple(array.view(dtype) for array in slopes))
        d_gates = d_gates.reshape(lanes, -1).astype(dtype)
        d_state = d_direct[0] + by_state_kernel(d_gates), *d_direct[1:]
        kept = [stow(array, dtype) for array in (d_gates, *d_others)]
        return tuple(jnp.where(start, 0, array) for array in d_state), kept

    def retreat(done: jax.Array, loop: tuple) -> tuple:
        d_state, d_weights, d_inputs = loop
        index = count - 1 - done
        states, *slopes = (array[index] for array in tape)
        kept: Any
        d_state, kept = jax.lax.scan(step, d_state, (starts[index], d_outputs[index], slopes), reverse=True)
        d_gates, *d_others = kept
        d_from_state = d_gates.view(dtype)
        d_from_input = jnp.concatenate([d_gates[..., : (cell.gates - len(d_others)) * dim], *d_others], -1).view(dtype)
        more = Weights(
            kernel_gradient(blocks[index].view(dtype), d_from_input, dtype),
            d_from_input.sum((0, 1), dtype=jnp.float32),
            kernel_gradient(states.view(dtype), d_from_state, dtype),
            d_from_state.sum((0, 1), dtype=jnp.float32),
        )
        d_block = product("tbo,oi->tbi", d_from_input, input_kernel, dtype)
        d_inputs = jax.lax.dynamic_update_index_in_dim(d_inputs, d_block, index, 0)
        return d_state, jax.tree.map(jnp.add, d_weights, more), d_inputs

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

    def _weights(self, direction: str, channels: int) -> Weights:
        bound, gates = self.units**-0.5, self.cell.gates * self.units
        uniform = functools.partial(jax.random.uniform, minval=-bound, maxval=bound)
        named = zip(Weights._fields, [(channels, gates), (gates,), (self.units, gates), (gates,)], strict=True)
        return Weights(*(self.param(f"{direction}_{name}", uniform, shape) for name, shape in named))

    def _run(self, direction: str, inputs: jax.Array, layout: Layout, blocks: int) -> jax.Array:
        packed = move(inputs, layout.residues, layout.places)
        split = (array.reshape(blocks, -1, *array.shape[1:]) for array in (packed, layout.starts[..., None]))
        count = layout.places.max() // (layout.residues.size // blocks) + 1
        outputs = scan(self._weights(direction, inputs.shape[-1]), *split, count, self.cell, self.dtype)
        return outputs.reshape(-1, *outputs.shape[2:])

    @nn.compact
    def __call__(self, inputs: jax.Array, lengths: jax.Array) -> tuple[jax.Array, jax.Array]:
        batch, length, _ = inputs.shape
        lanes = min(batch, LANES[self.dtype]) if on_cpu() else batch  # an accelerator wants few steps
        steps = -(-batch // lanes) * length
        blocks = -(-steps // min(max(_PLACES // lanes, 8), 32))
        shape, firsts = (blocks * -(-steps // blocks), lanes), share_out(lengths, lanes)
        last, every = [], []
        for direction in ["forward", "backward"][: 1 + self.bidirectional]:
            layout = lay_out(firsts, lengths, length, shape, direction == "backward")
            outputs = self._run(direction, inputs, layout, blocks)
            final = outputs.reshape(-1, self.units)[layout.places.max(1)]
            last.append(jnp.where(lengths[:, None] > 0, final, 0))
            every.append(move(outputs, layout.places, layout.residues))
        return jnp.concatenate(last, -1), jnp.concatenate(every, -1)
