"""Where a script finds its data and its features."""

from collections.abc import Callable

import numpy as np
from absl import flags

from fold_jax.batching import Features

DATA = flags.DEFINE_string("data", "data", "a folder that `fold-jax data` wrote")
STORE = flags.DEFINE_string("store", None, "the feature store's folder")


def define_overrides() -> Callable[[], dict[str, str]]:
    """Adds `--set`, and gives the function that reads it, with `--data`, as a config's overrides."""
    given = flags.DEFINE_multi_string("set", [], "a field of every config, as in --set features.source=files")
    return lambda: dict(setting.split("=", 1) for setting in given.value) | {"data": DATA.value}


def pooled(features: Features, residues: int, longest: int | None = None) -> Features:
    """The mean of each run of so many `residues`, for the first `longest` runs."""
    joined = np.concatenate(features, axis=1, dtype=np.float32)
    starts = np.arange(0, len(joined), residues)
    means = np.add.reduceat(joined, starts) / np.diff(starts, append=len(joined))[:, None]
    return (means[:longest].astype(np.float16),)
