"""Self-attention within each of the sequences that lie end to end in [token, head, dim], in two equal ways."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from fold_jax.numerics import product, stow

TILE = 64
_NEVER = -1e9


class Spans(NamedTuple):
    """Where the sequences lie. Unused rows, of length 0, come last."""

    starts: Any  # [row]
    lengths: Any  # [row]
    rows: Any  # [token]
    positions: Any  # [token], within its row


def in_tiles(query: jax.Array, key: jax.Array, value: jax.Array, spans: Spans, dtype: str) -> jax.Array:
    """Loops over square tiles of logits, with a running softmax, so that one compiled program serves all lengths.

    Tiles count from a sequence's own start, so its sums are rounded alike in any company.
    """
    padding = (0, 0), (0, TILE), (0, 0)
    stowed = jax.lax.optimization_barrier([stow(array, dtype) for array in (query, key, value)])
    query, key, value = (jnp.pad(array.swapaxes(0, 1), padding) for array in stowed)

    def tile(array: jax.Array, start: jax.Array) -> jax.Array:
        return jax.lax.dynamic_slice_in_dim(array, start, TILE, axis=1).view(dtype)

    def sequence(row: jax.Array, outputs: jax.Array) -> jax.Array:
        start, length = spans.starts[row], spans.lengths[row]
        tiles = (length + TILE - 1) // TILE

        def across(queries: jax.Array, index: jax.Array, so_far: tuple) -> tuple:
            highest, total, weighted = so_far
            logits = product("hqd,hkd->hqk", queries, tile(key, start + index * TILE), dtype)
            logits += jnp.where(index * TILE + jnp.arange(TILE) < length, 0, _NEVER)
            higher = jnp.maximum(highest, logits.max(-1, keepdims=True))
            weights, fading = jnp.exp(logits - higher), jnp.exp(highest - higher)
            more = product("hqk,hkd->hqd", weights, tile(value, start + index * TILE), dtype)
            return higher, total * fading + weights.sum(-1, keepdims=True), weighted * fading + more

        def down(index: jax.Array, outputs: jax.Array) -> jax.Array:
            queries = tile(query, start + index * TILE)
            zeros = jnp.zeros((len(query), TILE, 1))
            nothing = zeros + _NEVER, zeros, jnp.zeros(queries.shape)
            _, total, weighted = jax.lax.fori_loop(0, tiles, functools.partial(across, queries), nothing)
            # What reaches past the sequence's end is written over by the next sequence.
            return jax.lax.dynamic_update_slice_in_dim(outputs, stow(weighted / total, dtype), start + index * TILE, 1)

        return jax.lax.fori_loop(0, tiles, down, outputs)

    outputs = jax.lax.fori_loop(0, jnp.count_nonzero(spans.lengths), sequence, jnp.zeros_like(query))
    return outputs[:, :-TILE].swapaxes(0, 1).view(dtype)


def _plain(dtype: str, maps: bool, query: jax.Array, key: jax.Array, value: jax.Array, bias: jax.Array) -> tuple:
    """Of [head, length, dim]. Dividing after the product saves a pass."""
    logits = product("hqd,hkd->hqk", query, key, dtype) + bias[:, None]
    weights = jnp.exp(logits - logits.max(-1, keepdims=True))
    totals = weights.sum(-1, keepdims=True)
    return product("hqk,hkd->hqd", weights, value, dtype) / totals, weights / totals if maps else None


@dataclasses.dataclass(frozen=True)
class Attention:
    """With a `length`, the sequences are laid in padded rows for it. Without one, it goes `in_tiles`."""

    length: int = 0
    max_logits: int = 0  # heads take turns, so that about this many logits are alive at once

    def _in_turns(self, arrays: list[jax.Array], lengths: jax.Array, dtype: str, maps: bool) -> tuple:
        rows, length, heads, dim = arrays[0].shape
        count, most = rows * heads, max(1, self.max_logits // length**2)
        group = max(n for n in range(1, min(count, most) + 1) if count % n == 0)
        bias = jnp.where(jnp.arange(length) < lengths[:, None], 0.0, _NEVER).repeat(heads, axis=0)
        turns = [
            *(array.swapaxes(1, 2).reshape(-1, group, length, dim) for array in arrays),
            bias.reshape(-1, group, length),
        ]
        results = jax.lax.map(lambda turn: _plain(dtype, maps, *turn), turns)
        outputs, weights = jax.tree.map(lambda array: array.reshape(rows, heads, length, -1), results)
        return outputs.swapaxes(1, 2), weights

    def __call__(
        self, query: jax.Array, key: jax.Array, value: jax.Array, spans: Spans, dtype: str, maps: bool
    ) -> tuple:
        """The outputs, and with `maps` the [row, head, length, length] weights. `query` is already scaled."""
        if not self.length:
            return in_tiles(query, key, value, spans, dtype), None
        places = spans.starts[:, None] + jnp.arange(self.length)
        padded = [jnp.take(array.astype(dtype), places, 0, mode="clip") for array in (query, key, value)]
        outputs, weights = self._in_turns(padded, spans.lengths, dtype, maps)
        return outputs[spans.rows, spans.positions], weights
