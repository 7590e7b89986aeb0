"""Scores of [query, template]: by a config that is trained for the purpose, by its bare features, and by MMseqs2."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fold_jax import hardware
from fold_jax.cli.process import tune_process
from fold_jax.evaluation.ranking import expected_hits
from fold_jax.evaluation.similarity import mmseqs_hits
from fold_jax.features.store import FeatureStore
from fold_jax.io.files import PathLike
from fold_jax.io.labels import Domain, group_numbers
from fold_jax.models.embedder import Embedder
from fold_jax.retrieval.calls import TEMPERATURE, VOTERS, support_of
from fold_jax.training.config import Config, load_config
from fold_jax.training.loop import unvalidated
from fold_jax.training.sampling import Examples
from fold_jax.training.shortcut import mean_features
from fold_jax.training.stages import fit
from fold_jax.workflows.dataset import examples, open_store, stored_features

Domains = list[Domain]


def trained(config: Config, lessons: Examples, workdir: Path | None = None) -> dict:
    """The variables of a model that has seen `lessons` alone. Only a `workdir` keeps its checkpoints and metrics."""
    tune_process()
    hardware.use_compilation_cache()
    with tempfile.TemporaryDirectory() as temporary:
        return fit(config, lessons, workdir or Path(temporary), unvalidated)


def by_training(
    config: Config, store: FeatureStore, train: Domains, queries: Domains, templates: Domains
) -> np.ndarray:
    """Cosines, by a model that has seen `train` alone."""
    embedder = Embedder(config.encoder, trained(config, examples(store, train)), config.precision)
    return embedder(stored_features(store, queries)) @ embedder(stored_features(store, templates)).T


def by_features(store: FeatureStore, queries: Domains, templates: Domains) -> np.ndarray:
    """Cosines of the mean features, with each channel standardised over the templates."""
    means = [mean_features(stored_features(store, domains)) for domains in (queries, templates)]
    standard = [(rows - means[1].mean(0)) / means[1].std(0) for rows in means]
    first, second = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in standard)
    return first @ second.T


def by_mmseqs(queries: Domains, templates: Domains) -> np.ndarray:
    """Bit scores, however weak. A pair that is not aligned ranks last."""
    hits = mmseqs_hits(*([domain.sequence for domain in side] for side in (queries, templates)), 0, 10_000)
    scores = np.full((len(queries), len(templates)), -np.inf, np.float32)
    scores[tuple(np.transpose(list(hits)))] = list(hits.values())
    return scores


def with_baselines(
    name: str, store: PathLike | None, train: Domains, queries: Domains, templates: Domains
) -> dict[str, np.ndarray]:
    """All three kinds of scores for the config `name`, by their rows' names."""
    config = load_config(name)
    features = open_store(config, train + queries + templates, store)
    return {
        name: by_training(config, features, train, queries, templates),
        f"{name} untrained": by_features(features, queries, templates),
        "mmseqs2": by_mmseqs(queries, templates),
    }


def nearest_folds(scores: np.ndarray, queries: Domains, templates: Domains) -> np.ndarray:
    """For each query, the chance that its best template is of its fold."""
    folds = group_numbers([domain.label for domain in queries + templates], "fold")
    same = folds[: len(queries), None] == folds[len(queries) :]
    return expected_hits(scores, same, ~same, 1) * same.any(axis=1)


def voted_folds(
    scores: np.ndarray, folds: np.ndarray, voters: int = VOTERS, temperature: float = TEMPERATURE
) -> np.ndarray:
    """For each query, which of the `folds` of [query, template] its best templates vote for."""
    best = np.argsort(-scores, kind="stable")[:, :voters]
    scores, folds = (np.take_along_axis(array, best, 1) for array in (scores, folds))
    return folds[np.arange(len(folds)), support_of(scores, folds, temperature).argmax(1)]


def percent(shares: Sequence[float] | np.ndarray) -> dict[str, float]:
    """The mean and its standard error."""
    return {"of": len(shares), "percent": 100 * np.mean(shares), "error": 100 * np.std(shares) / len(shares) ** 0.5}
