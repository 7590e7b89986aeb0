"""The paths from mean features: the pooled network's run, and the linear shortcut's ridge regression."""

import dataclasses

import numpy as np

from fold_jax.models.encoder import EncoderConfig
from fold_jax.training.config import Config, LmclConfig, SamplingConfig, ShortcutConfig
from fold_jax.training.sampling import Examples


def averaged(examples: Examples) -> Examples:
    """Each example as one position."""
    means = [np.hstack([part.mean(0, np.float32, keepdims=True) for part in parts]) for parts in examples.features]
    return dataclasses.replace(examples, features=[(mean,) for mean in means])


def pooled_config(config: Config) -> Config:
    """The run that trains `config.pooled`, on `averaged` examples."""
    own = config.pooled
    return Config(
        seed=config.seed,
        precision=config.precision,
        loss="lmcl",
        optimizer="adamw",
        weight_decay=0.05,
        checkpoint_every=config.checkpoint_every,
        encoder=EncoderConfig(network="pooled", dense=own.dense, dim=own.dim, dropout=0, input_dropout=0.3),
        sampling=SamplingConfig(batch_size=256, balance=config.sampling.balance),
        lmcl=LmclConfig(own.epochs, 1e-3, "cosine", scale=20),
    )


def fit_shortcut(examples: Examples, config: ShortcutConfig) -> dict[str, np.ndarray]:
    """The `center`, `kernel` and `weight` for `averaged` examples. It has at most as many dimensions as folds."""
    means = np.concatenate([mean for (mean,) in examples.features])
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
