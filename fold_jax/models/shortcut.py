"""Paths past the encoder, from a sequence's mean features to further dimensions of its embedding."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from fold_jax.models.encoder import Encoder, EncoderConfig
from fold_jax.models.layers import mean_position
from fold_jax.numerics import product, unit


def _pooled_config(pooled: Mapping[str, Any]) -> EncoderConfig:
    dense, dim = pooled["network"]["params"]["embedding"]["kernel"].shape
    return EncoderConfig(network="pooled", dense=dense, dim=dim)


def added_dim(variables: Mapping[str, Any]) -> int:
    """The dimensions that `with_shortcuts` adds."""
    pooled = _pooled_config(variables["pooled"]).dim if "pooled" in variables else 0
    return pooled + (variables["shortcut"]["kernel"].shape[1] if "shortcut" in variables else 0)


def with_shortcuts(
    embedding: jax.Array, variables: Mapping[str, Any], features: jax.Array, lengths: jax.Array
) -> jax.Array:
    """The unit `embedding`, then any `pooled` network's, then any linear `shortcut`'s, each as long as its `weight`.

    Padded features must be zero.
    """
    parts, means = [embedding], mean_position(features, lengths)
    if pooled := variables.get("pooled"):
        outputs: Any = Encoder(_pooled_config(pooled)).apply(pooled["network"], means[:, None], jnp.ones_like(lengths))
        parts.append(pooled["weight"] * unit(outputs))
    if shortcut := variables.get("shortcut"):
        linear = product("bc,cd->bd", means - shortcut["center"], shortcut["kernel"], "float32")
        parts.append(shortcut["weight"] * unit(linear))
    return jnp.concatenate(parts, axis=-1)
