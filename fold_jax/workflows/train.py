"""`train`: all stages, resumable, ending in a model that the other verbs load."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from flax import traverse_util
from jax.experimental.multihost_utils import sync_global_devices
from ml_collections import ConfigDict

from fold_jax import hardware
from fold_jax.errors import FoldJaxError
from fold_jax.evaluation.ranking import cosine_scores, three_levels
from fold_jax.features.store import FeatureStore
from fold_jax.io.files import PathLike, atomic
from fold_jax.io.versions import check_stamp, stamp
from fold_jax.models.embedder import Embedder
from fold_jax.progress import say
from fold_jax.training.config import Config, load_config
from fold_jax.training.loop import Validate
from fold_jax.training.stages import fit
from fold_jax.workflows.dataset import Dataset, examples, open_store, read_dataset, stored_features
from fold_jax.workflows.export import export_model

# A run may go on with other values of these: the data and ESM-2 are compared by content instead.
_FREE = (
    "config.data",
    "config.features.esm",
    "config.features.path",
    "config.checkpoint_every",
    "config.validate_every",
    "config.precision",
)


def claim_workdir(workdir: Path, config: Config, dataset: Dataset, source: str) -> None:
    """Refuses a folder that another run has used, whose checkpoints would be taken for this run's."""
    path = workdir / "run.json"
    run = stamp("training run") | {
        "config": dataclasses.asdict(config),
        "data": dataset.digests(),
        "extractor": source,
    }
    text = json.dumps(run, indent=2)
    if path.exists():
        try:
            stored = json.loads(path.read_bytes())
        except ValueError as error:
            raise FoldJaxError(f"{path}: damaged: {error}") from error
        check_stamp(path, "training run", stored)
        defaults = json.loads(json.dumps({"config": dataclasses.asdict(Config())}))  # of fields newer than the run
        older, before, now = (
            traverse_util.flatten_dict(tree, sep=".") for tree in (defaults, stored, json.loads(text))
        )
        for field, value in (older | before).items():
            if field not in _FREE and now.get(field) != value:
                raise FoldJaxError(
                    f"{workdir}: holds a run with {field} = {value}, not {now.get(field)}; name a new workdir"
                )
    elif taken := [name for name in ("checkpoints", "model") if (workdir / name).exists()]:
        raise FoldJaxError(f"{workdir}: has a `{taken[0]}` that is not from `fold-jax train`; name a new workdir")
    sync_global_devices("workdir checked")
    if jax.process_index() == 0 and not path.exists():
        workdir.mkdir(parents=True, exist_ok=True)
        with atomic(path) as partial:
            partial.write_text(text + "\n", encoding="utf-8")


def validator(config: Config, dataset: Dataset, store: FeatureStore) -> Validate:
    """Top-1 within the validation set, at each of LINDAHL's levels that it has queries for."""

    def validate(variables: Any) -> dict[str, float]:
        if not dataset.valid:
            return {}
        vectors = Embedder(config.encoder, variables, config.precision)(stored_features(store, dataset.valid))
        levels = three_levels(cosine_scores(vectors), [domain.label for domain in dataset.valid])
        return {level: figures["top1"] for level, figures in levels.items() if figures["queries"]}

    return validate


def train(
    config: PathLike | ConfigDict,
    workdir: PathLike,
    *,
    overrides: Mapping[str, Any] | None = None,
    store: PathLike | None = None,
) -> Path:
    """Trains on every device present, or goes on where `workdir` stopped. Gives the model's folder.

    On several hosts, call `jax.distributed.initialize` first, and give all of them one shared `workdir`.
    """
    settings = load_config(config, overrides)
    dataset = read_dataset(settings.data)
    hardware.use_compilation_cache()
    workdir, everything = Path(workdir), dataset.train + dataset.valid + dataset.reference
    features = open_store(settings, everything, store)
    claim_workdir(workdir, settings, dataset, features.source.key)
    folder = workdir / "model"
    if not folder.exists():
        say(f"Training on {len(dataset.train):,} domains, with {jax.device_count()} {jax.default_backend()} device(s)")
        features.fill(sorted({domain.sequence for domain in everything})[jax.process_index() :: jax.process_count()])
        sync_global_devices("features stored")
        variables = fit(settings, examples(features, dataset.train), workdir, validator(settings, dataset, features))
        if jax.process_index() == 0:
            export_model(folder, variables, settings, dataset, features)
        sync_global_devices("model written")
    return folder
