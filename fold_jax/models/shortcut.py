"""A linear path past the encoder, from a sequence's pooled features to further dimensions of its embedding."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp

from fold_jax.numerics import product, unit

WAVES = 4


@jax.jit
def waves(basis: jax.Array, features: jax.Array, lengths: jax.Array) -> jax.Array:
    """The order of a sequence's parts, which its mean loses: the slowest terms of a cosine transform along it.

    They are taken in the directions of the [channel, component] `basis`, and make one unit vector.
    """
    places = (jnp.arange(features.shape[1]) + 0.5) / jnp.maximum(lengths, 1)[:, None]
    cosines = jnp.cos(jnp.pi * jnp.arange(1, WAVES + 1)[:, None] * places[:, None])
    terms = product("bwp,bpc->bwc", cosines, features, "float32")
    return unit(product("bwc,ck->bwk", terms, basis, "float32").reshape(len(features), -1))


def with_shortcut(
    embedding: jax.Array, shortcut: Mapping[str, jax.Array], features: jax.Array, lengths: jax.Array
) -> jax.Array:
    """The unit `embedding` beside the shortcut's, whose length is its `weight`. Padded features must be zero."""
    means = features.sum(1, dtype=jnp.float32) / jnp.maximum(lengths, 1)[:, None]
    linear = product("bc,cd->bd", means - shortcut["center"], shortcut["kernel"], "float32")
    if "basis_kernel" in shortcut:
        order = waves(shortcut["basis_kernel"], features, lengths) - shortcut["wave_center"]
        linear += product("bc,cd->bd", order, shortcut["wave_kernel"], "float32")
    return jnp.concatenate([embedding, shortcut["weight"] * unit(linear)], axis=-1)
