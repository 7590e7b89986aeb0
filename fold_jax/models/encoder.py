"""FoldHSphere's encoders: CNN or ResCNN, then GRU or BGRU, then the embedding layer (its Figure 2)."""

import dataclasses
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.layers import Conv, Dense, MaskedBatchNorm, dropout
from fold_jax.models.recurrent import GRU


@dataclasses.dataclass(frozen=True)
class EncoderConfig:
    """The defaults are the paper's ResCNN-BGRU."""

    residual: bool = True  # a width-1 layer and `blocks` residual blocks, or `filters` as plain layers
    blocks: int = 2
    filters: tuple[int, ...] = (64, 256)
    width: int = 5
    units: int = 1024
    bidirectional: bool = True
    dim: int = 512
    activation: Literal["tanh", "sigmoid"] = "tanh"
    dropout: float = 0.2
    # The rest is not in the paper.
    stride: int = 1  # residues that are averaged into one position before the first layer
    input_dropout: float = 0.0
    summary: Literal["last", "mean", "both", "skip"] = "last"  # which of the GRU's states the embedding is made from

    def __post_init__(self) -> None:
        if min(self.units, self.dim, self.stride, self.width, *self.filters or (0,)) < 1 or self.blocks < 0:
            raise ValueError("sizes must be positive")
        if self.width % 2 == 0:
            raise ValueError("width must be odd")
        if not (0 <= self.dropout < 1 and 0 <= self.input_dropout < 1):
            raise ValueError("a dropout rate must be at least 0 and under 1")


def _mask(lengths: jax.Array, length: int) -> jax.Array:
    return (jnp.arange(length) < lengths[:, None])[..., None]


def average_runs(features: jax.Array, lengths: jax.Array, stride: int) -> tuple[jax.Array, jax.Array]:
    """The float32 means of each `stride` residues (of fewer, at a sequence's end), and the new lengths."""
    features = jnp.pad(features, ((0, 0), (0, -features.shape[1] % stride), (0, 0)))
    mask = _mask(lengths, features.shape[1])
    total = sum(jnp.where(mask[:, i::stride], features[:, i::stride].astype(jnp.float32), 0) for i in range(stride))
    count = mask.reshape(len(mask), -1, stride).sum(-1, keepdims=True)
    return total * (1 / jnp.maximum(count, 1)), (lengths + stride - 1) // stride


class Encoder(nn.Module):
    """Maps padded [batch, length, channel] features to [batch, dim]. `seeds`, one a row, mean training."""

    config: EncoderConfig = EncoderConfig()
    dtype: str = "float32"
    axis_name: str | None = None

    @nn.compact
    def __call__(self, features: jax.Array, lengths: jax.Array, seeds: jax.Array | None = None) -> jax.Array:
        config = self.config
        hidden, lengths = average_runs(features, lengths, config.stride)
        mask = _mask(lengths, hidden.shape[1])
        center = self.variable("statistics", "input_center", jnp.zeros, features.shape[-1:]).value
        scale = self.variable("statistics", "input_scale", jnp.ones, features.shape[-1:]).value
        hidden = jnp.where(mask, dropout((hidden - center) * scale, config.input_dropout, seeds, 0), 0)
        numbers = iter(range(2, 2**16))

        def layer(inputs: jax.Array, filters: int, width: int, name: str) -> jax.Array:
            outputs = nn.relu(Conv(filters, width, self.dtype, name=f"{name}_conv")(inputs))
            outputs = MaskedBatchNorm(self.axis_name, name=f"{name}_norm")(outputs, mask, seeds is not None)
            return jnp.where(mask, dropout(outputs, config.dropout, seeds, next(numbers)), 0)

        def stack(inputs: jax.Array, name: str) -> jax.Array:
            for index, filters in enumerate(config.filters):
                inputs = layer(inputs, filters, config.width, f"{name}_{index}")
            return inputs

        if config.residual:
            hidden = layer(hidden, config.filters[-1], 1, "stem")
            for block in range(config.blocks):
                hidden += stack(hidden, f"block{block}")
        else:
            hidden = stack(hidden, "plain")
        last, mean = GRU(config.units, config.bidirectional, self.dtype, name="gru")(hidden, lengths)
        summary = {
            "last": last,
            "mean": mean,
            "both": jnp.concatenate([last, mean], -1),
            "skip": jnp.concatenate([mean, hidden.sum(1) / jnp.maximum(lengths, 1)[:, None]], -1),
        }[config.summary]
        embedding = getattr(nn, config.activation)(Dense(config.dim, self.dtype, name="embedding")(summary))
        return dropout(embedding, config.dropout, seeds, 1)
