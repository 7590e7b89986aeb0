"""Lays the rows of a padded batch end to end in a few lanes, so that a recurrence has no padding to step through."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Layout(NamedTuple):
    """A place is `step * lanes + lane`, a residue is `row * length + position`, and -1 is neither."""

    places: jax.Array  # [batch, length]
    residues: jax.Array  # [step, lane]
    starts: jax.Array  # [step, lane]: where a row begins


def share_out(lengths: jax.Array, lanes: int) -> jax.Array:
    """Each row's first place. Longest first, each goes to the lane that is emptiest."""
    if lanes == len(lengths):
        return jnp.arange(lanes)

    def put(filled: jax.Array, length: jax.Array) -> tuple[jax.Array, jax.Array]:
        lane = filled.argmin()
        return filled.at[lane].add(length), filled[lane] * lanes + lane

    order = jnp.argsort(-lengths)
    return jax.lax.scan(put, jnp.zeros(lanes, int), jnp.take(lengths, order))[1][jnp.argsort(order)]


def lay_out(firsts: jax.Array, lengths: jax.Array, length: int, shape: tuple[int, int], backward: bool) -> Layout:
    """The rows from their `firsts` on, in [step, lane] of that `shape`. If `backward`, each begins at its end."""
    positions, size = jnp.arange(length), shape[0] * shape[1]
    steps = lengths[:, None] - 1 - positions if backward else positions
    places = jnp.where(positions < lengths[:, None], firsts[:, None] + steps * shape[1], -1)
    residues = jnp.full(size, -1).at[places.ravel()].set(jnp.arange(places.size), wrap_negative_indices=False)
    starts = jnp.zeros(size, bool).at[firsts].set(True)
    return Layout(places, residues.reshape(shape), starts.reshape(shape))


@jax.custom_vjp
def move(array: jax.Array, sources: jax.Array, destinations: jax.Array) -> jax.Array:
    """Takes the vectors of [_, _, channel] at `sources`, or zero at -1. `destinations` is the inverse of `sources`."""
    taken = jnp.take(array.reshape(-1, array.shape[-1]), sources, 0, mode="clip")
    return jnp.where(sources[..., None] < 0, 0, taken)


# The way back is a gather too, which autodiff would compute as a scatter.
move.defvjp(lambda x, *ways: (move(x, *ways), ways), lambda ways, d: (move(d, *ways[::-1]), None, None))
