"""The entry point of every network, and FoldHSphere's: CNN or ResCNN, then GRU or BGRU (its Figure 2)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.cells import GRU
from fold_jax.models.config import EncoderConfig
from fold_jax.models.deepsvm import FoldSpecific
from fold_jax.models.layers import Conv, Dense, MaskedBatchNorm, dropout, length_mask
from fold_jax.models.recurrent import Recurrent

__all__ = ["Encoder", "EncoderConfig"]


class Encoder(nn.Module):
    """Maps padded [batch, length, channel] features to [batch, dim]. `seeds`, one a row, mean training."""

    config: EncoderConfig = EncoderConfig()
    dtype: str = "float32"
    axis_name: str | None = None
    renormalize: bool = False  # the batch norm of FoldHSphere's networks
    coarse: bool = False  # their recurrence, as in `Recurrent`

    @nn.nowrap
    def _cnn_gru(self, hidden: jax.Array, lengths: jax.Array, seeds: jax.Array | None) -> jax.Array:
        config, mask = self.config, length_mask(hidden, lengths)
        numbers = iter(range(2, 2**16))

        def layer(inputs: jax.Array, filters: int, width: int, name: str) -> jax.Array:
            outputs = nn.relu(Conv(filters, width, self.dtype, name=f"{name}_conv")(inputs))
            norm = MaskedBatchNorm(self.axis_name, self.renormalize, name=f"{name}_norm")
            outputs = norm(outputs, mask, seeds is not None)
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
        gru = Recurrent(GRU, config.units, config.bidirectional, self.dtype, self.coarse, name="gru")
        last, every = gru(hidden, lengths)
        summary = last if config.summary == "last" else every.sum(1) / jnp.maximum(lengths, 1)[:, None]
        return Dense(config.dim, self.dtype, name="embedding")(summary)

    @nn.compact
    def __call__(self, features: jax.Array, lengths: jax.Array, seeds: jax.Array | None = None) -> jax.Array:
        config = self.config
        if not config.takes_images:  # an image's columns are positions, not channels
            center = self.variable("statistics", "input_center", jnp.zeros, features.shape[-1:]).value
            scale = self.variable("statistics", "input_scale", jnp.ones, features.shape[-1:]).value
            scaled = dropout((features - center) * scale, config.input_dropout, seeds, 0)
            features = jnp.where(length_mask(features, lengths), scaled, 0)
        if config.network == "cnn_gru":
            embedding = self._cnn_gru(features, lengths, seeds)
        else:
            embedding = FoldSpecific(config, self.dtype, self.axis_name, name=config.network)(features, lengths, seeds)
        return dropout(getattr(nn, config.activation)(embedding), config.dropout, seeds, 1)
