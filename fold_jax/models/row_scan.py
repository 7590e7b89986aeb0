"""The recurrence on an accelerator, which is bound by the number of kernels that must wait for one another.

Both directions share each kernel. Time is cut into blocks whose steps are unrolled, so that XLA launches a block as
one graph, and a step does only what is sequential. The backward pass keeps just the states, and computes the gates
again for a whole block at once.
"""

import functools

import jax
import jax.numpy as jnp

from fold_jax.models.cells import Arrays, Cell, Gates, Weights
from fold_jax.numerics import matmul, product

_STEPS = 32  # in a block


def _gates(inputs: jax.Array, kernel: jax.Array, bias: jax.Array, cell: Cell, dtype: str) -> Gates:
    """A product for each gate, since autodiff would join the gates' gradients in a copy."""
    pairs = zip(jnp.split(kernel, cell.gates, axis=-1), jnp.split(bias, cell.gates), strict=True)
    return [matmul(inputs, part, dtype) + shift for part, shift in pairs]


def _masked(real: jax.Array, state: Arrays) -> Arrays:
    return tuple(jnp.where(real, array, 0) for array in state)


def _forward(cell: Cell, dtype: str, weights: Weights, inputs: jax.Array, real: jax.Array) -> tuple:
    kernel = weights.state_kernel.astype(dtype)

    def step(state: Arrays, now: tuple) -> tuple[Arrays, Arrays]:
        from_input, real = now
        from_state = jnp.split(product("bi,io->bo", state[0], kernel, dtype) + weights.state_bias, cell.gates, axis=-1)
        state = _masked(real, cell.forward(from_input, from_state, state)[0])
        return state, state

    def block(first: Arrays, now: tuple) -> tuple[Arrays, tuple]:
        from_input = _gates(now[0], weights.input_kernel, weights.input_bias, cell, dtype)
        last, states = jax.lax.scan(step, first, (from_input, now[1]), unroll=True)
        return last, (first, states)

    zeros = (jnp.zeros((inputs.shape[2], len(kernel))),) * cell.states
    firsts, states = jax.lax.scan(block, zeros, (inputs, real))[1]
    return states[0], (weights, inputs, real, firsts, states)


def _backward(cell: Cell, dtype: str, saved: tuple, d_outputs: jax.Array) -> tuple:
    weights, inputs, real, firsts, states = saved
    # The sum over the gates is left out of the product, which gives more of the device a share in it.
    kernels = jnp.stack(jnp.split(weights.state_kernel.astype(dtype), cell.gates, axis=-1))

    def step(d_state: Arrays, now: tuple) -> tuple[Arrays, Arrays]:
        real, d_output, slopes = now
        d_updated = _masked(real, (d_state[0] + d_output, *d_state[1:]))
        d_gates, _, d_direct = cell.backward(d_updated, slopes)
        return (d_direct[0] + product("bgo,gio->gbi", d_gates, kernels, dtype).sum(0), *d_direct[1:]), d_updated

    def block(loop: tuple, now: tuple) -> tuple[tuple, jax.Array]:
        inputs, real, first, states, d_outputs = now
        before = tuple(jnp.concatenate([one[None], rest[:-1]]) for one, rest in zip(first, states, strict=True))

        def all_steps(weights: Weights, inputs: jax.Array) -> tuple[Arrays, Arrays]:
            from_input = _gates(inputs, weights.input_kernel, weights.input_bias, cell, dtype)
            from_state = _gates(before[0], weights.state_kernel, weights.state_bias, cell, dtype)
            return jax.vmap(cell.forward)(from_input, from_state, before)

        _, pull_back, slopes = jax.vjp(all_steps, weights, inputs, has_aux=True)
        d_state, d_updated = jax.lax.scan(step, loop[0], (real, d_outputs, slopes), reverse=True, unroll=True)
        more, d_inputs = pull_back(d_updated)
        return (d_state, jax.tree.map(jnp.add, loop[1], more)), d_inputs

    zeros = jax.tree.map(jnp.zeros_like, (tuple(array[0] for array in firsts), weights))
    (_, d_weights), d_inputs = jax.lax.scan(block, zeros, (inputs, real, firsts, states, d_outputs), reverse=True)
    return d_weights, d_inputs, None


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def scan(cell: Cell, dtype: str, weights: Weights, inputs: jax.Array, real: jax.Array) -> jax.Array:
    """The outputs for [block, step, row, channel]. The state is zero wherever a place is not `real`."""
    return _forward(cell, dtype, weights, inputs, real)[0]


scan.defvjp(_forward, _backward)


def run(directions: list[Weights], inputs: jax.Array, lengths: jax.Array, cell: Cell, dtype: str) -> list[tuple]:
    """As `lane_scan.run`. The backward direction starts in the padding, so it needs no gather."""
    batch, length, _ = inputs.shape
    blocks = -(-length // _STEPS)
    steps = blocks * -(-length // blocks)

    def both_ways(array: jax.Array) -> jax.Array:
        return jnp.stack([array, array[::-1]][: len(directions)]).reshape(len(directions), blocks, -1, *array.shape[1:])

    outputs = jax.vmap(functools.partial(scan, cell, dtype))(
        jax.tree.map(lambda *arrays: jnp.stack(arrays), *directions),
        both_ways(jnp.pad(inputs.swapaxes(0, 1), ((0, steps - length), (0, 0), (0, 0)))),
        both_ways((jnp.arange(steps)[:, None] < lengths)[..., None]),
    ).reshape(len(directions), steps, batch, -1)
    ends = jnp.stack([lengths - 1, jnp.full_like(lengths, steps - 1)][: len(directions)])
    last = outputs[jnp.arange(len(directions))[:, None], ends, jnp.arange(batch)]
    return [(last[way], outputs[way, ::sign][:length].swapaxes(0, 1)) for way, sign in enumerate((1, -1)[: len(last)])]
