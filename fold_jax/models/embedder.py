"""Runs a trained encoder over many sequences, in length-sorted batches, on every local device."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from fold_jax import batching, hardware
from fold_jax.models.encoder import Encoder, EncoderConfig
from fold_jax.models.shortcut import with_shortcut
from fold_jax.numerics import unit

_POSITIONS = 16_384  # enough rows for the recurrent product to be bound by arithmetic, not by its weights


@functools.partial(jax.jit, static_argnums=0)
def unit_embeddings(encoder: Encoder, variables: Any, features: jax.Array, lengths: jax.Array) -> jax.Array:
    """One batch's points on the hypersphere."""
    embedding = unit(encoder.apply(variables, features, lengths))  # type: ignore[arg-type]
    if "shortcut" in variables:
        return unit(with_shortcut(embedding, variables["shortcut"], features, lengths))
    return embedding


class Embedder:
    """An encoder together with its weights."""

    def __init__(self, config: EncoderConfig, variables: Any, precision: str = "auto") -> None:
        self._encoder = Encoder(config, hardware.choose_precision(precision))
        self.dim = config.dim + (variables["shortcut"]["kernel"].shape[1] if "shortcut" in variables else 0)
        self._replicas = hardware.Replicas(variables)

    def __call__(self, features: Sequence[batching.Features]) -> np.ndarray:
        """Unit vectors, [sequence, dim]."""
        jobs = (
            (batch.indices, batching.pad([features[i] for i in batch.indices], batch.rows, batch.length))
            for batch in batching.batches_by_size([len(parts[0]) for parts in features], _POSITIONS, per_octave=2)
        )
        vectors = np.empty((len(features), self.dim), np.float32)
        for indices, batch in self._replicas.map(functools.partial(unit_embeddings, self._encoder), jobs):
            vectors[indices] = batch[: len(indices)]
        return vectors
