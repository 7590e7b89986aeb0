"""A linear path past the encoder, from a sequence's mean features to further dimensions of its embedding."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp

from fold_jax.numerics import product, unit


def with_shortcut(
    embedding: jax.Array, shortcut: Mapping[str, jax.Array], features: jax.Array, lengths: jax.Array
) -> jax.Array:
    """The unit `embedding` beside the shortcut's, whose length is its `weight`. Padded features must be zero."""
    means = features.sum(1, dtype=jnp.float32) / jnp.maximum(lengths, 1)[:, None]
    linear = product("bc,cd->bd", means - shortcut["center"], shortcut["kernel"], "float32")
    return jnp.concatenate([embedding, shortcut["weight"] * unit(linear)], axis=-1)
