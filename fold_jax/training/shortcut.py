"""Fits the linear shortcut in closed form: ridge regression from pooled features to folds."""

from collections.abc import Sequence

import numpy as np

from fold_jax import batching
from fold_jax.models.shortcut import WAVES, waves
from fold_jax.training.config import ShortcutConfig
from fold_jax.training.sampling import Examples

_COMPONENTS = 128  # of the features, whose waves are taken


def mean_features(features: Sequence[batching.Features]) -> np.ndarray:
    """[sequence, channel], with the parts side by side."""
    return np.array([np.concatenate([part.mean(0, dtype=np.float32) for part in parts]) for parts in features])


def _principal(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of the rows' second moment, and their [column, component] vectors."""
    values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _all_waves(basis: np.ndarray, features: Sequence[batching.Features]) -> np.ndarray:
    rows = np.empty((len(features), WAVES * basis.shape[1]), np.float32)
    for batch in batching.batches_by_size([len(parts[0]) for parts in features], 1024, per_octave=1, full=True):
        padded = batching.pad([features[i] for i in batch.indices], batch.rows, batch.length)
        rows[batch.indices] = np.asarray(waves(basis, *padded))[: len(batch.indices)]
    return rows


def _regression(inputs: np.ndarray, folds: np.ndarray, config: ShortcutConfig) -> np.ndarray:
    """The kernel from centered inputs to `config.dim` outputs."""
    totals = np.zeros((folds.max() + 1, inputs.shape[1]))
    np.add.at(totals, folds, inputs)
    kernel = np.linalg.solve(inputs.T @ inputs + config.ridge * len(inputs) * np.eye(inputs.shape[1]), totals.T)

    # A score for every fold is more than a library should store: keep their principal components.
    scores = inputs @ kernel
    _, components = _principal(scores / (np.linalg.norm(scores, axis=1, keepdims=True) + 1e-12), config.dim)
    # A rotation changes no cosine, and spreads the large first components so that int8 loses less.
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(components.shape[1],) * 2))[0]
    return kernel @ components @ rotation


def fit_shortcut(examples: Examples, config: ShortcutConfig) -> dict[str, np.ndarray]:
    """The weights of `with_shortcut`. It has at most as many dimensions as folds."""
    pooled = mean_features(examples.features)
    channels, spread, fitted = pooled.shape[1], np.maximum(pooled.std(0), 1e-3), {"weight": [config.weight]}
    if config.order:
        variances, vectors = _principal((pooled - pooled.mean(0)) / spread, _COMPONENTS)
        basis = vectors / spread[:, None] / np.maximum(variances, 1e-3) ** 0.25  # halfway to whitening
        order = _all_waves(basis, examples.features)
        scale = np.sqrt(max(order.var(0).sum(), 1e-6) / (config.order * channels), dtype=np.float32)
        pooled, spread = np.hstack([pooled, order]), np.r_[spread, np.full(order.shape[1], scale)]
    center = pooled.mean(0)
    kernel = _regression((pooled - center) / spread, examples.folds, config) / spread[:, None]
    kernel /= np.abs(kernel).max()  # into float16's range; the output is normalised
    fitted |= {"center": center[:channels], "kernel": kernel[:channels]}
    if config.order:
        fitted |= {"basis_kernel": basis, "wave_center": center[channels:], "wave_kernel": kernel[channels:]}
    return {name: np.array(values, np.float32) for name, values in fitted.items()}
