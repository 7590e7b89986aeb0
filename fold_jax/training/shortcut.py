"""Fits the linear shortcut in closed form: ridge regression from mean features to folds."""

from collections.abc import Sequence

import numpy as np

from fold_jax.batching import Features
from fold_jax.training.config import ShortcutConfig
from fold_jax.training.sampling import Examples


def mean_features(features: Sequence[Features]) -> np.ndarray:
    """[sequence, channel], with the parts side by side."""
    return np.array([np.concatenate([part.mean(0, dtype=np.float32) for part in parts]) for parts in features])


def fit_shortcut(examples: Examples, config: ShortcutConfig) -> dict[str, np.ndarray]:
    """The `center`, `kernel` and `weight` of `with_shortcut`. It has at most as many dimensions as folds."""
    means = mean_features(examples.features)
    center, spread = means.mean(0), np.maximum(means.std(0), 1e-3)
    inputs = (means - center) / spread
    totals = np.zeros((examples.folds.max() + 1, inputs.shape[1]))
    np.add.at(totals, examples.folds, inputs)
    kernel = np.linalg.solve(inputs.T @ inputs + config.ridge * len(inputs) * np.eye(inputs.shape[1]), totals.T)

    # A score for every fold is more than a library should store: keep their principal components.
    scores = inputs @ kernel
    scores /= np.linalg.norm(scores, axis=1, keepdims=True) + 1e-12
    components = np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, : config.dim]
    # A rotation changes no cosine, and spreads the large first components so that int8 loses less.
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(components.shape[1],) * 2))[0]
    kernel = kernel @ components @ rotation / spread[:, None]
    kernel /= np.abs(kernel).max()  # into float16's range; the output is normalised
    return {"center": center, "kernel": kernel.astype(np.float32), "weight": np.array([config.weight], np.float32)}
