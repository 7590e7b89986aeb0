"""One step of a GRU and of an LSTM, forward and backward, in PyTorch's formulas and order of gates.

Each unit depends on its own gates alone, so a few arrays of slopes are the whole Jacobian of a step.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

Arrays = tuple[jax.Array, ...]
Gates = list[jax.Array]


class Cell(NamedTuple):
    """A state is `states` arrays of [batch, dim], of which the first is the output.

    `forward(from_input, from_state, state)` takes a [batch, dim] for each gate, and gives the next state and slopes.
    `backward(d_next, slopes)` gives the gradients by `from_state`, by those last gates of `from_input` in which
    the two differ, and by `state` other than through `from_state`.
    """

    gates: int
    states: int
    forward: Callable[[Gates, Gates, Arrays], tuple[Arrays, Arrays]]
    backward: Callable[[Arrays, Arrays], tuple[jax.Array, Arrays, Arrays]]


def _sigmoid(x: jax.Array) -> jax.Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)


def _gru_forward(from_input: Gates, from_state: Gates, states: Arrays) -> tuple[Arrays, Arrays]:
    (state,) = states
    reset = _sigmoid(from_input[0] + from_state[0])
    update = _sigmoid(from_input[1] + from_state[1])
    candidate = jnp.tanh(from_input[2] + reset * from_state[2])
    by_candidate = (1 - update) * (1 - candidate**2)
    by_reset = by_candidate * from_state[2] * reset * (1 - reset)
    by_update = (state - candidate) * update * (1 - update)
    by_state_gates = jnp.stack([by_reset, by_update, by_candidate * reset], axis=1)
    return (candidate + update * (state - candidate),), (by_state_gates, by_candidate, update)


def _gru_backward(d_next: Arrays, slopes: Arrays) -> tuple[jax.Array, Arrays, Arrays]:
    (d_state,), (by_state_gates, by_candidate, by_state) = d_next, slopes
    return d_state[:, None] * by_state_gates, (d_state * by_candidate,), (d_state * by_state,)


def _lstm_forward(from_input: Gates, from_state: Gates, states: Arrays) -> tuple[Arrays, Arrays]:
    gates = list(map(jnp.add, from_input, from_state))
    write, keep, show = (_sigmoid(gates[gate]) for gate in (0, 1, 3))
    candidate = jnp.tanh(gates[2])
    memory = keep * states[1] + write * candidate
    shown = jnp.tanh(memory)
    by_gates = [
        candidate * write * (1 - write),
        states[1] * keep * (1 - keep),
        write * (1 - candidate**2),
        shown * show * (1 - show),  # of the output; the three above are of the memory
    ]
    return (show * shown, memory), (jnp.stack(by_gates, axis=1), show * (1 - shown**2), keep)


def _lstm_backward(d_next: Arrays, slopes: Arrays) -> tuple[jax.Array, Arrays, Arrays]:
    (d_output, d_memory), (by_gates, by_memory, keep) = d_next, slopes
    d_memory += d_output * by_memory
    d_gates = jnp.stack([d_memory, d_memory, d_memory, d_output], axis=1) * by_gates
    return d_gates, (), (jnp.zeros_like(d_output), d_memory * keep)


GRU = Cell(3, 1, _gru_forward, _gru_backward)
LSTM = Cell(4, 2, _lstm_forward, _lstm_backward)
