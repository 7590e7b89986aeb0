"""Made-up inputs of realistic size, so that a benchmark needs no download."""

import statistics
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax.features import esm
from fold_jax.training.config import SamplingConfig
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


def random_examples(count: int = DOMAINS) -> Examples:
    """Domains of SCOPe-like lengths, with the paper's 45 features and 1,154 folds."""
    random = np.random.default_rng(0)
    lengths = scope_lengths(count)
    pool = random.normal(size=(2**16 + lengths.max(), CHANNELS)).astype(np.float16)
    features = [
        (pool[start:][:length],) for start, length in zip(random.integers(2**16, size=count), lengths, strict=True)
    ]
    folds = random.integers(FOLDS, size=count)
    return Examples(features, folds, folds)


def spread_of_epoch(config: SamplingConfig, steps: int, devices: int = 1) -> tuple[Sampler, list[np.ndarray]]:
    """The plans of `steps` batches that are evenly spaced, by length, among those of a whole epoch."""
    sampler = Sampler(random_examples(), config, [0], devices)
    plans = sorted(sampler.plan(0), key=lambda plan: plan[:, 2].max())
    return sampler, [plans[int((step + 0.5) * len(plans) / steps)] for step in range(steps)]


def random_library(count: int) -> np.ndarray:
    """int8 vectors, as a library holds them."""
    return np.random.default_rng(0).integers(-127, 128, (count, DIM), np.int8)


class RandomEsm:
    """Random weights of the shape of ESM-2 150M, which take as long as its own."""

    depth, heads, width, fingerprint = 30, 20, 640, "random"

    def load(self, depth: int, dtype: str) -> dict[str, Any]:
        """As `EsmWeights.load`. Each block has its own copy, as real weights do not stay in the cache either."""
        block = esm.Block(self.heads, dtype, max_logits=2**20)
        params = jax.jit(block.init)(jax.random.key(0), jnp.zeros((1, 8, self.width)), jnp.ones(1, int))["params"]
        blocks = [
            jax.tree.map(lambda x: np.array(x, jnp.dtype(dtype) if x.ndim == 2 else None), params) for _ in range(depth)
        ]
        return {"tokens": np.random.default_rng(0).normal(size=(33, self.width)).astype(np.float32), "blocks": blocks}
