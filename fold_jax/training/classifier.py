"""The encoder with the classification layer that trains it."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from fold_jax.models.encoder import Encoder, EncoderConfig
from fold_jax.models.layers import Dense, kernel_init
from fold_jax.training import losses
from fold_jax.training.sampling import TrainingBatch

Loss = Literal["softmax", "lmcl", "thomson_lmcl"]


class Classifier(nn.Module):
    """Gives each row's loss and best fold. Thomson prototypes are a statistic, which the optimiser never sees."""

    config: EncoderConfig
    folds: int
    loss: Loss
    dtype: str = "float32"
    axis_name: str | None = None
    renormalize: bool = False

    @nn.compact
    def __call__(
        self, batch: TrainingBatch, scale: jax.typing.ArrayLike, margin: jax.typing.ArrayLike
    ) -> tuple[jax.Array, jax.Array]:
        features, lengths, folds, seeds = map(jnp.asarray, batch)
        encoder = Encoder(self.config, self.dtype, self.axis_name, self.renormalize, name="encoder")
        embeddings = encoder(features, lengths, seeds)
        if self.loss == "softmax":
            logits = Dense(self.folds, name="head")(embeddings)
            return losses.softmax_loss(logits, folds), logits.argmax(-1)
        if self.loss == "lmcl":
            prototypes = self.param("prototypes", kernel_init, (self.config.dim, self.folds)).T
        else:
            prototypes = self.variable("statistics", "prototypes", jnp.zeros, (self.folds, self.config.dim)).value
        cosine = losses.cosines(embeddings, prototypes)
        return losses.large_margin_cosine_loss(cosine, folds, scale, margin), cosine.argmax(-1)
