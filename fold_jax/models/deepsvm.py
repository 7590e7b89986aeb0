"""DeepSVM-fold's CNN-BLSTM and DCNN-BLSTM (its Figures 1 and 2), and DeepFR's DCNN.

A max-pool comes before its layer's batch norm and ReLU, which then have a fraction of the work. Both keep the
order of values, so the network can compute whatever it could with the pool last.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.cells import LSTM
from fold_jax.models.config import EncoderConfig
from fold_jax.models.images import PooledConv, crop
from fold_jax.models.layers import Conv, Dense, MaskedBatchNorm, dropout, length_mask, max_pool
from fold_jax.models.recurrent import Recurrent


def _fit(array: jax.Array, length: int) -> jax.Array:
    """Cuts or pads the positions of [batch, length, channel]."""
    return jax.lax.pad(array, jnp.zeros((), array.dtype), ((0, 0, 0), (0, length - array.shape[1], 0), (0, 0, 0)))


class FoldSpecific(nn.Module):
    """Maps zero-padded profiles or contact images to the fold-specific layer, before its activation."""

    config: EncoderConfig
    dtype: str
    axis_name: str | None

    def _norm(self, inputs: jax.Array, mask: jax.Array, seeds: jax.Array | None, name: str) -> jax.Array:
        return MaskedBatchNorm(self.axis_name, name=f"{name}_norm")(inputs, mask, seeds is not None)

    def _profile(self, features: jax.Array, lengths: jax.Array, seeds: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        config, span = self.config, math.prod(self.config.pools)
        hidden, lengths = _fit(features, -(-config.length // span) * span), jnp.minimum(lengths, config.length)
        hidden = jnp.where(length_mask(hidden, lengths), hidden, 0)
        for index, (filters, width, pool) in enumerate(zip(config.filters, config.widths, config.pools, strict=True)):
            hidden = Conv(filters, width, self.dtype, name=f"layer{index}_conv")(hidden)
            hidden = max_pool(jnp.where(length_mask(hidden, lengths), hidden, -1e9), pool, pool, 1)
            lengths = -(-lengths // pool)
            mask = length_mask(hidden, lengths)
            hidden = jnp.where(mask, nn.relu(self._norm(hidden, mask, seeds, f"layer{index}")), 0)
        return hidden, lengths

    def _image(self, features: jax.Array, lengths: jax.Array, seeds: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """A position is a row of the last feature map."""
        config, real = self.config, lengths > 0
        images = crop(_fit(features, features.shape[-1]), config.length, seeds, 2).astype(jnp.float32)
        # The root lifts weak contacts, which are all that a hard protein's map has.
        hidden = dropout(jnp.sign(images) * jnp.sqrt(jnp.abs(images)), config.input_dropout, seeds, 0)
        hidden = hidden.transpose(1, 2, 0)[..., None]
        layers = zip(config.filters, config.widths, config.strides, config.pools, strict=True)
        for index, sizes in enumerate(layers):
            hidden = PooledConv(*sizes, self.dtype, name=f"layer{index}_conv")(hidden)
            hidden = nn.relu(self._norm(hidden, real[:, None], seeds, f"layer{index}"))
        return hidden.transpose(2, 0, 1, 3).reshape(len(real), len(hidden), -1), real * len(hidden)

    @nn.compact
    def __call__(self, features: jax.Array, lengths: jax.Array, seeds: jax.Array | None) -> jax.Array:
        config, real = self.config, (lengths > 0)[:, None]
        hidden, lengths = (self._image if config.takes_images else self._profile)(features, lengths, seeds)
        if config.network != "dcnn":
            lstm = Recurrent(LSTM, config.units, config.bidirectional, self.dtype, name="lstm")
            _, hidden = lstm(dropout(hidden, config.dropout, seeds, 3), lengths)
        if config.position_dense:
            hidden = nn.relu(Dense(config.position_dense, self.dtype, name="position_dense")(hidden))
            hidden = jnp.where(length_mask(hidden, lengths), hidden, 0)
        if config.summary == "flat":
            hidden = hidden.reshape(len(hidden), -1)
        else:
            hidden = hidden.sum(1) / jnp.maximum(lengths, 1)[:, None]
        hidden = nn.relu(self._norm(Dense(config.dense, self.dtype, name="dense")(hidden), real, seeds, "dense"))
        hidden = Dense(config.dim, self.dtype, name="embedding")(dropout(hidden, config.dropout, seeds, 4))
        # It centres the units, and so the cosines.
        return self._norm(hidden, real, seeds, "embedding")
