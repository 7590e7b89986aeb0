"""Runs ESM-2 over sequences of any length, in length-sorted batches, on every local device."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from fold_jax import batching, hardware
from fold_jax.errors import FoldJaxError
from fold_jax.features import esm
from fold_jax.features.esm_weights import EsmWeights, Weights

VERSION = 1  # goes up when the features of a sequence change, which retires the stores that hold them
_MIN_OVERLAP = 256


@dataclasses.dataclass(frozen=True)
class FeatureConfig:
    """Which ESM-2 (a name on Hugging Face, or a folder) and which of its layers, counted from 1."""

    esm: str = "facebook/esm2_t30_150M_UR50D"
    layers: tuple[int, ...] = (17, 26)
    stride: int = 1  # residues that are averaged into one position

    def __post_init__(self) -> None:
        if self.stride < 1 or len(set(self.layers)) < len(self.layers):
            raise ValueError("needs a stride of at least 1, and no layer twice")


def average_runs(features: np.ndarray, stride: int) -> np.ndarray:
    """The float16 mean of each `stride` rows of [length, channel], and of the fewer that may be left."""
    if stride == 1:
        return features
    whole = len(features) // stride * stride
    runs = [features[:whole].reshape(-1, stride, features.shape[1]), features[None, whole:]]
    return np.concatenate([run.astype(np.float32).mean(1) for run in runs if run.size]).astype(np.float16)


def windows(length: int) -> list[tuple[slice, slice]]:
    """The fewest equal windows that fit ESM-2's context and overlap, each with the part that it supplies.

    Neighbours meet in the middle of their overlap, so every residue is seen with context on both sides.
    """
    count = max(1, math.ceil((length - _MIN_OVERLAP) / (esm.CONTEXT - _MIN_OVERLAP)))
    size = math.ceil((length + (count - 1) * _MIN_OVERLAP) / count)
    starts = [window * (length - size) // max(1, count - 1) for window in range(count)]
    cuts = [0, *((before + size + after) // 2 for before, after in itertools.pairwise(starts)), length]
    return [(slice(start, start + size), slice(cuts[i], cuts[i + 1])) for i, start in enumerate(starts)]


class Extractor:
    """Turns sequences into residue features. The weights are read when the first sequence needs them."""

    def __init__(self, config: FeatureConfig, precision: str = "auto", weights: Weights | None = None) -> None:
        self.weights = weights or EsmWeights(config.esm)
        self.layers, self.stride = config.layers, config.stride
        if not self.layers or not all(1 <= layer <= self.weights.depth for layer in self.layers):
            raise FoldJaxError(f"{config.esm} has layers 1 to {self.weights.depth}, not {self.layers}")
        self._block = esm.Block(self.weights.heads, hardware.choose_precision(precision), hardware.shapes().max_logits)

    @property
    def key(self) -> str:
        """Equal for two extractors that give the same features for a layer."""
        return f"esm2-{self.weights.fingerprint}-v{VERSION}"

    @functools.cached_property
    def _replicas(self) -> hardware.Replicas:
        return hardware.Replicas(self.weights.load(max(self.layers), self._block.dtype))

    def __call__(self, sequences: Sequence[str], advance: Callable[[int], object] = int) -> list[batching.Features]:
        """For each sequence, a float16 [position, channel] of each layer. `advance` is told of finished residues."""
        shapes = [(len(self.layers), len(sequence), self.weights.width) for sequence in sequences]
        features = [tuple(np.empty(shape, np.float16)) for shape in shapes]
        pieces = [(index, *window) for index, sequence in enumerate(sequences) for window in windows(len(sequence))]
        tokens = [esm.tokenize(sequences[index][seen]) for index, seen, _ in pieces]
        sizes = hardware.shapes()
        jobs = (
            (batch, batching.pad([(tokens[i],) for i in batch.indices], batch.rows, batch.length))
            for batch in batching.batches_by_size(list(map(len, tokens)), sizes.positions, sizes.per_octave)
        )
        run = functools.partial(esm.residue_vectors, self._block, self.layers)
        for batch, outputs in self._replicas.map(run, jobs):
            for row, piece in enumerate(batch.indices):
                index, seen, kept = pieces[piece]
                shift = 1 - seen.start  # past the start token
                for part, output in zip(features[index], outputs, strict=True):
                    part[kept] = output[row, kept.start + shift : kept.stop + shift]
                advance(kept.stop - kept.start)
        return [tuple(average_runs(part, self.stride) for part in parts) for parts in features]
