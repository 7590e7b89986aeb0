"""Turns a trained encoder into a model folder: weights, reference vectors and calibration."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from fold_jax.evaluation.ranking import cosine_scores, three_levels
from fold_jax.features.esm_weights import REVISIONS
from fold_jax.features.store import FeatureStore
from fold_jax.io.fasta import digest
from fold_jax.io.files import atomic
from fold_jax.io.labels import group_numbers
from fold_jax.models.embedder import Embedder
from fold_jax.progress import say
from fold_jax.retrieval.calibration import Calibration, Calls, call_folds, fit_calibration
from fold_jax.retrieval.library import quantize, write_library
from fold_jax.retrieval.search import Points
from fold_jax.retrieval.sketch import sketch
from fold_jax.training.config import Config
from fold_jax.workflows import model
from fold_jax.workflows.dataset import Dataset

_DECOY_SHARE = 4  # one shuffled sequence for this many validation domains


def decoys(dataset: Dataset, seed: int) -> list[str]:
    """Shuffled validation sequences, which have no fold."""
    random = np.random.default_rng(seed)
    return ["".join(random.permutation(list(domain.sequence))) for domain in dataset.valid[::_DECOY_SHARE]]


def calibrate(dataset: Dataset, valid: Points, shuffled: Points, reference: Points) -> Calibration | None:
    """Fits on decoys, and on each validation domain with itself, its family or its superfamily hidden."""
    count = len(dataset.valid)
    domains = dataset.valid + dataset.reference
    labels = [domain.label for domain in domains]
    folds = group_numbers(labels, "fold")
    itself = np.unique([digest(domain.sequence) for domain in domains], return_inverse=True)[1]
    calls, right = [call_folds(shuffled, reference, folds[count:])], [np.zeros(len(shuffled.vectors), bool)]
    for groups in itself, group_numbers(labels, "family"), group_numbers(labels, "superfamily"):
        calls.append(
            call_folds(valid._replace(groups=groups[:count]), reference._replace(groups=groups[count:]), folds[count:])
        )
        right.append(folds[count:][calls[-1].template] == folds[:count])
    return fit_calibration(Calls(*map(np.concatenate, zip(*calls, strict=True))), np.concatenate(right))


def export_model(
    folder: Path, variables: dict[str, Any], config: Config, dataset: Dataset, store: FeatureStore
) -> None:
    """Everything in the folder is computed from the weights as they are stored, rounding included."""
    packed = model.pack_weights(variables)
    embedder = Embedder(config.encoder, model.unpack_weights(packed), config.precision)

    def points(sequences: list[str]) -> Points:
        return Points(embedder(store.read(sequences)), sketch(sequences))

    reference = points([domain.sequence for domain in dataset.reference])
    reference = reference._replace(vectors=quantize(reference.vectors))
    calibration, figures = None, None
    if dataset.valid:
        valid = points([domain.sequence for domain in dataset.valid])
        figures = three_levels(cosine_scores(valid.vectors), [domain.label for domain in dataset.valid])
        calibration = calibrate(dataset, valid, points(decoys(dataset, config.seed)), reference)
    if calibration is None:
        say("Too few validation domains to calibrate on: this model gives no probabilities, and no confident calls")

    esm = config.features.esm
    features = dataclasses.replace(config.features, esm=esm if esm in REVISIONS else str(Path(esm).resolve()))
    provenance = {
        "config": dataclasses.asdict(config),
        "esm_revision": REVISIONS.get(esm),
        "data": dataset.digests(),
        "validation": figures,
    }
    card = model.Card(model.fingerprint(packed), features, store.folder.name, config.encoder, calibration, provenance)
    columns = {
        "label": [d.label for d in dataset.reference],
        "digest": [digest(d.sequence) for d in dataset.reference],
    }
    with atomic(folder) as partial:
        partial.mkdir()
        (partial / model.WEIGHTS).write_bytes(packed)
        write_library(partial / model.REFERENCE, reference, columns, folder.parent.name, card.fingerprint)
        model.write_card(partial, card)
