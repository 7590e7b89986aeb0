"""Made-up inputs of realistic size, so that a benchmark needs no download."""

import dataclasses
import statistics
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax.features import esm
from fold_jax.features.attention import Spans
from fold_jax.features.esm_weights import EsmWeights
from fold_jax.features.tracks import AMINO_ACIDS
from fold_jax.training.config import Config, SamplingConfig
from fold_jax.training.sampling import Examples, Sampler

DOMAINS, FOLDS, CHANNELS, DIM = 16_133, 1_154, 45, 512  # the paper's


def scope_lengths(count: int) -> np.ndarray:
    """Evenly spaced quantiles of a log-normal curve with the mean and the spread of SCOPe's domain lengths."""
    curve = statistics.NormalDist(5.02, 0.63)
    return np.exp([curve.inv_cdf((rank + 0.5) / count) for rank in range(count)]).round().astype(int)


def random_sequences(count: int) -> list[str]:
    """Sequences of SCOPe-like lengths."""
    random = np.random.default_rng(0)
    return ["".join(random.choice(list("ACDEFGHIKLMNPQRSTVWY"), length)) for length in scope_lengths(count)]


def random_examples(count: int = DOMAINS, channels: int = CHANNELS) -> Examples:
    """Domains of SCOPe-like lengths in 1,154 folds."""
    random = np.random.default_rng(0)
    lengths = scope_lengths(count)
    pool = random.normal(size=(2**16 + lengths.max(), channels)).astype(np.float16)
    features = [
        (pool[start:][:length],) for start, length in zip(random.integers(2**16, size=count), lengths, strict=True)
    ]
    folds = random.integers(FOLDS, size=count)
    return Examples(features, folds, folds)


def random_maps(count: int, image: int) -> list[np.ndarray]:
    """Contact images of SCOPe-like lengths."""
    random = np.random.default_rng(0)
    sides = np.minimum(scope_lengths(count), image)
    return [np.pad(random.random((side, side)) ** 16, (0, image - side)).astype(np.float16) for side in sides]


def examples_for(config: Config) -> Examples:
    """An epoch's domains, with features of the shape that the config's network takes."""
    if not config.encoder.takes_images:
        return random_examples(channels=CHANNELS if config.encoder.network == "cnn_gru" else len(AMINO_ACIDS))
    maps = random_maps(64, config.features.image)
    return dataclasses.replace(random_examples(), features=[(maps[number % 64],) for number in range(DOMAINS)])


def spread_of_epoch(
    examples: Examples, config: SamplingConfig, steps: int, devices: int = 1
) -> tuple[Sampler, list[np.ndarray]]:
    """The plans of `steps` batches that are evenly spaced, by length, among those of a whole epoch."""
    sampler = Sampler(examples, config, [0], devices)
    plans = sorted(sampler.plan(0), key=lambda plan: plan[:, 2].max())
    return sampler, [plans[int((step + 0.5) * len(plans) / steps)] for step in range(steps)]


def random_library(count: int) -> np.ndarray:
    """int8 vectors, as a library holds them."""
    return np.random.default_rng(0).integers(-127, 128, (count, DIM), np.int8)


class RandomEsm(EsmWeights):
    """Random weights of the shape of ESM-2 150M, which take as long as its own."""

    depth, heads, width, fingerprint = 30, 20, 640, "random"

    def __init__(self) -> None:
        """It opens no file, and so has no heads."""

    def load(self, depth: int, dtype: str) -> dict[str, Any]:
        """As `EsmWeights.load`. Each block has its own copy, as real weights do not stay in the cache either."""
        spans = Spans(*[np.zeros(1, int)] * 4)
        params = jax.jit(esm.Block(self.heads, dtype).init)(jax.random.key(0), jnp.zeros((1, self.width)), spans)[
            "params"
        ]
        blocks = [
            jax.tree.map(lambda x: np.array(x, jnp.dtype(dtype) if x.ndim == 2 else None), params) for _ in range(depth)
        ]
        return {"tokens": np.random.default_rng(0).normal(size=(33, self.width)).astype(np.float32), "blocks": blocks}
