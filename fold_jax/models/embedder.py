"""Runs a trained encoder over many sequences, in length-sorted batches, on every local device."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from fold_jax import batching, hardware
from fold_jax.models.encoder import Encoder, EncoderConfig
from fold_jax.models.recurrent import LANES
from fold_jax.models.shortcut import with_shortcut
from fold_jax.numerics import unit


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
        self.coarse = hardware.int8_suits(precision)
        self._encoder = Encoder(config, hardware.choose_precision(precision), coarse=self.coarse)
        self.dim = config.dim + (variables["shortcut"]["kernel"].shape[1] if "shortcut" in variables else 0)
        self._replicas = hardware.Replicas(variables)

    def _batches(self, lengths: list[int]) -> Iterator[batching.Batch]:
        """A small network's batches are all full, which costs little and makes a row the same to the bit in any batch.

        A large one needs many rows to be bound by arithmetic, and not by reading its weights. On a CPU its
        recurrence steps through no padding, so those rows may differ in length.
        """
        config, sizes = self._encoder.config, hardware.shapes()
        if config.network == "cnn_gru" and config.units <= 256:
            return batching.batches_by_size(lengths, sizes.positions, per_octave=2, full=True)
        if config.fixed_length:  # shorter buckets would only compile more
            lengths = [max(length, config.fixed_length) for length in lengths]
        if sizes.full:
            return batching.batches_by_size(lengths, 4 * sizes.positions, per_octave=2, full=True)
        positions = (8 if config.takes_images else 32) * sizes.positions
        return batching.mixed_batches(lengths, positions, LANES[self._encoder.dtype])

    @hardware.shrinking
    def __call__(self, features: Sequence[batching.Features]) -> np.ndarray:
        """Unit vectors, [sequence, dim]."""
        embed = functools.partial(unit_embeddings, self._encoder)
        jobs = (
            (batch.indices, embed, batching.pad([features[i] for i in batch.indices], batch.rows, batch.length))
            for batch in self._batches([len(parts[0]) for parts in features])
        )
        vectors = np.empty((len(features), self.dim), np.float32)
        for indices, batch in self._replicas.map(jobs):
            vectors[indices] = batch[: len(indices)]
        return vectors
