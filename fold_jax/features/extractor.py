"""Runs ESM-2 over sequences of any length, in length-sorted batches, on every local device."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from fold_jax import batching, hardware
from fold_jax.errors import FoldJaxError
from fold_jax.features import esm
from fold_jax.features.esm_weights import EsmWeights, Weights
from fold_jax.features.tracks import FeatureConfig

VERSION = 1  # goes up when the features of a sequence change, which retires the stores that hold them
_MIN_OVERLAP = 256


def windows(length: int, stride: int = 1) -> list[tuple[slice, slice]]:
    """The fewest equal windows that fit ESM-2's context and overlap, each with the part that it supplies.

    Both count positions of `stride` residues. Neighbours meet in the middle of their overlap, so every
    residue is seen with context on both sides.
    """
    positions, context, overlap = math.ceil(length / stride), esm.CONTEXT // stride, _MIN_OVERLAP // stride
    count = 1 if length <= esm.CONTEXT else math.ceil((positions - overlap) / (context - overlap))
    size = math.ceil((positions + (count - 1) * overlap) / count)
    starts = [window * (positions - size) // max(1, count - 1) for window in range(count)]
    cuts = [0, *((before + size + after) // 2 for before, after in itertools.pairwise(starts)), positions]
    return [(slice(start, start + size), slice(cuts[i], cuts[i + 1])) for i, start in enumerate(starts)]


class Extractor:
    """Turns sequences into residue features. The weights are read when the first sequence needs them."""

    def __init__(self, config: FeatureConfig, precision: str = "auto", weights: Weights | None = None) -> None:
        self.weights = weights or EsmWeights(config.esm)
        self.layers, self.stride = config.layers, config.stride
        if not self.layers or not all(1 <= layer <= self.weights.depth for layer in self.layers):
            raise FoldJaxError(f"{config.esm} has layers 1 to {self.weights.depth}, not {self.layers}")
        self._dtype = hardware.choose_precision(precision)

    @property
    def key(self) -> str:
        """Equal for two extractors that give the same features for a layer."""
        return f"esm2-{self.weights.fingerprint}-v{VERSION}"

    @functools.cached_property
    def _replicas(self) -> hardware.Replicas:
        return hardware.Replicas(self.weights.load(max(self.layers), self._dtype))

    @hardware.shrinking
    def __call__(self, sequences: Sequence[str]) -> list[batching.Features]:
        """For each sequence, a float16 [position, channel] of each layer."""
        stride, sizes = self.stride, hardware.shapes()
        shapes = [(len(self.layers), math.ceil(len(text) / stride), self.weights.width) for text in sequences]
        features = [tuple(np.empty(shape, np.float16)) for shape in shapes]
        pieces = [(index, *window) for index, text in enumerate(sequences) for window in windows(len(text), stride)]
        tokens = [esm.tokenize(sequences[index][seen.start * stride : seen.stop * stride]) for index, seen, _ in pieces]
        jobs = (
            (batch, batching.pad([(tokens[i],) for i in batch.indices], batch.rows, batch.length))
            for batch in batching.batches_by_size(list(map(len, tokens)), sizes.positions, sizes.per_octave, sizes.full)
        )
        block = esm.Block(self.weights.heads, self._dtype, sizes.max_logits)
        for batch, outputs in self._replicas.map(
            functools.partial(esm.residue_vectors, block, self.layers, stride), jobs
        ):
            for row, piece in enumerate(batch.indices):
                index, seen, kept = pieces[piece]
                for part, output in zip(features[index], outputs, strict=True):
                    part[kept] = output[row, kept.start - seen.start : kept.stop - seen.start]
        return features
