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
    input_dropout: float = 0.0
    summary: Literal["last", "mean"] = "last"  # which of the GRU's states the embedding is made from

    def __post_init__(self) -> None:
        if min(self.units, self.dim, self.width, *self.filters or (0,)) < 1 or self.blocks < 0:
            raise ValueError("sizes must be positive")
        if self.width % 2 == 0:
            raise ValueError("width must be odd")
        if not (0 <= self.dropout < 1 and 0 <= self.input_dropout < 1):
            raise ValueError("a dropout rate must be at least 0 and under 1")


class Encoder(nn.Module):
    """Maps padded [batch, length, channel] features to [batch, dim]. `seeds`, one a row, mean training."""

    config: EncoderConfig = EncoderConfig()
    dtype: str = "float32"
    axis_name: str | None = None

    @nn.compact
    def __call__(self, features: jax.Array, lengths: jax.Array, seeds: jax.Array | None = None) -> jax.Array:
        config = self.config
        mask = (jnp.arange(features.shape[1]) < lengths[:, None])[..., None]
        center = self.variable("statistics", "input_center", jnp.zeros, features.shape[-1:]).value
        scale = self.variable("statistics", "input_scale", jnp.ones, features.shape[-1:]).value
        hidden = jnp.where(mask, dropout((features - center) * scale, config.input_dropout, seeds, 0), 0)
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
        summary = last if config.summary == "last" else mean
        embedding = getattr(nn, config.activation)(Dense(config.dim, self.dtype, name="embedding")(summary))
        return dropout(embedding, config.dropout, seeds, 1)
