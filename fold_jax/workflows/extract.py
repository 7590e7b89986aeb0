"""`features`: fill the feature store ahead of training."""

from collections.abc import Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

from fold_jax import hardware
from fold_jax.errors import FoldJaxError
from fold_jax.features.sources import genuine, open_source
from fold_jax.features.store import FeatureStore
from fold_jax.features.tracks import FeatureConfig
from fold_jax.io.fasta import Sequences, usable_records
from fold_jax.io.files import PathLike
from fold_jax.training.config import checked, load_config


def extract_features(
    sequences: Sequences,
    *,
    config: PathLike | ConfigDict = "base",
    tracks: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    store: PathLike | None = None,
) -> int:
    """Stores the features that `config` trains on, and says how many sequences were not yet stored.

    Further `tracks`, which other configs need, are computed in the same pass.
    """
    settings = load_config(config, overrides)
    wanted = tuple(dict.fromkeys([*settings.features.tracks, *tracks]))
    features = checked(vars(settings.features) | {"tracks": wanted}, FeatureConfig)
    if features.source in ("files", "arrays"):
        raise FoldJaxError(f"features from {features.source} are read when they are needed, and not stored")
    records = list(map(genuine, usable_records(sequences)))
    hardware.use_compilation_cache()
    return FeatureStore(open_source(features, settings.precision), store).fill([record.sequence for record in records])
