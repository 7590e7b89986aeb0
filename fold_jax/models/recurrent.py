"""A length-masked GRU or LSTM, which equals a plain scan of its cell over each row."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models import lane_scan, row_scan
from fold_jax.models.cells import Cell, Weights
from fold_jax.numerics import on_cpu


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

    @nn.compact
    def __call__(self, inputs: jax.Array, lengths: jax.Array) -> tuple[jax.Array, jax.Array]:
        directions = [
            self._weights(name, inputs.shape[-1]) for name in ["forward", "backward"][: 1 + self.bidirectional]
        ]
        run = lane_scan.run if on_cpu() else row_scan.run
        last, every = zip(*run(directions, inputs, lengths, self.cell, self.dtype), strict=True)
        return jnp.concatenate(last, -1), jnp.concatenate(every, -1)
