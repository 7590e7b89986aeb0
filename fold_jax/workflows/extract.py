"""`features`: fill the feature store ahead of training."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from fold_jax import hardware
from fold_jax.features.extractor import Extractor
from fold_jax.features.store import FeatureStore
from fold_jax.io.fasta import Sequences, usable_records
from fold_jax.io.files import PathLike
from fold_jax.training.config import load_config


def extract_features(
    sequences: Sequences,
    *,
    config: PathLike | ConfigDict = "base",
    overrides: Mapping[str, Any] | None = None,
    store: PathLike | None = None,
) -> int:
    """Stores the features that `config` trains on, and says how many sequences were not yet stored."""
    settings = load_config(config, overrides)
    records = list(usable_records(sequences))
    hardware.use_compilation_cache()
    extractor = Extractor(settings.features, settings.precision)
    return FeatureStore(extractor, store).fill([record.sequence for record in records])
