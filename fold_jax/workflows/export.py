"""Turns a trained encoder into a model folder: weights, reference vectors, splitter and calibration."""

import dataclasses
import glob
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fold_jax.evaluation.chains import Chain, joined, twins_of, with_flanks
from fold_jax.evaluation.decoys import decoys
from fold_jax.evaluation.ranking import cosine_scores, three_levels
from fold_jax.features.esm_weights import REVISIONS
from fold_jax.features.store import FeatureStore
from fold_jax.features.tracks import NamedFiles
from fold_jax.io.fasta import digest
from fold_jax.io.files import atomic
from fold_jax.io.labels import group_numbers
from fold_jax.models.embedder import Embedder
from fold_jax.progress import say
from fold_jax.retrieval.calibration import Calibration, evidence, fit_calibration
from fold_jax.retrieval.calls import VOTERS, call_folds
from fold_jax.retrieval.library import quantize, write_library
from fold_jax.retrieval.search import Points
from fold_jax.retrieval.segments import bin_templates
from fold_jax.retrieval.sketch import sketch
from fold_jax.retrieval.splitter_fit import KnownChain, fit_splitter
from fold_jax.training.config import Config
from fold_jax.workflows import model
from fold_jax.workflows.dataset import Dataset

# What probabilities assume of queries: the shares that are new to the reference at each level, and that have no fold.
_NOVELTY = {"sequence": 0.7, "family": 0.15, "superfamily": 0.03, "fold": 0.02}
_DECOYS = 0.1
_JOINED = 1000  # domains that chains are made of, where the data has none


def calibrate(
    dataset: Dataset, made_up: list[str], points: Points, reference: Points, voters: int
) -> Calibration | None:
    """Fits on decoys, and on each validation domain with itself, its family, its superfamily or its fold hidden.

    `points` are those of the validation domains, and then of the decoys `made_up`.
    """
    count, domains = len(dataset.valid), dataset.valid + dataset.reference
    sequences, labels = [domain.sequence for domain in domains], [domain.label for domain in domains]
    folds, cases, valid = group_numbers(labels, "fold"), [], points.block(0, count)
    if made_up:
        calls = call_folds(points.block(count, len(made_up)), reference, folds[count:], voters)
        share = _DECOYS / len(made_up)
        cases.append((evidence(calls, made_up), np.zeros(len(made_up), bool), np.full(len(made_up), share)))
    itself = np.unique(list(map(digest, sequences)), return_inverse=True)[1]
    for level, share in _NOVELTY.items():
        groups = itself if level == "sequence" else group_numbers(labels, level)
        calls = call_folds(valid.grouped(groups[:count]), reference.grouped(groups[count:]), folds[count:], voters)
        right = folds[count:][calls.template] == folds[:count]
        cases.append((evidence(calls, sequences[:count]), right, np.full(count, share / count)))
    return fit_calibration(*map(np.concatenate, zip(*cases, strict=True)))


def known_chains(chains: list[Chain], dataset: Dataset, store: FeatureStore) -> list[KnownChain]:
    """The chains with their features, and with their own domains hidden from the reference."""
    features, hidden = store.read([chain.sequence for chain in chains]), twins_of(chains, dataset.reference)
    return [
        KnownChain(parts, len(c.sequence), c.spans, own) for c, parts, own in zip(chains, features, hidden, strict=True)
    ]


def splitter_lessons(dataset: Dataset, seed: int) -> list[Chain]:
    """Chains of several domains, real ones if the data has any; single domains; and domains between flanks."""
    some = dataset.train[:: 1 + len(dataset.train) // _JOINED]
    singles = dataset.valid or some
    return [*(dataset.chains or joined(some, seed)), *(Chain((d,)) for d in singles), *with_flanks(singles[::3], seed)]


def export_model(
    folder: Path, variables: dict[str, Any], config: Config, dataset: Dataset, store: FeatureStore
) -> None:
    """Everything in the folder is computed from the weights as they are stored, rounding included."""
    packed = model.pack_weights(variables)
    variables = model.unpack_weights(packed)
    embedder = Embedder(config.encoder, variables, config.precision)
    sequences = [domain.sequence for domain in dataset.reference]
    vectors = quantize(embedder(store.read(sequences)))
    reference, lengths = Points(vectors, sketch(sequences)), np.array(list(map(len, sequences)))

    calibration, voting, figures, splitter = None, None, None, None
    if valid := [domain.sequence for domain in dataset.valid]:
        made_up = [] if isinstance(store.source, NamedFiles) else decoys(valid[::2], config.seed)
        points = Points(embedder(store.read(valid + made_up)), sketch(valid + made_up))
        figures = three_levels(cosine_scores(points.vectors[: len(valid)]), [domain.label for domain in dataset.valid])
        calibration, voting = (calibrate(dataset, made_up, points, reference, voters) for voters in (1, VOTERS))
    if calibration is None:
        say("Too few validation domains to calibrate on: this model gives no probabilities, and no confident calls")
    if config.splitter.steps:
        say("Fitting the splitter")
        chains = known_chains(splitter_lessons(dataset, config.seed), dataset, store)
        templates = bin_templates(vectors[:, config.encoder.dim :], lengths)
        if weights := fit_splitter(chains, variables["shortcut"], templates, config.splitter, config.seed):
            splitter = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in weights.items()})

    esm, path = config.features.esm, config.features.path
    if path and (Path(path).exists() or any(Path(path).parent.glob(f"{glob.escape(Path(path).name)}.p??"))):
        # Any other is the name of a database that BLAST+ finds through $BLASTDB.
        path = str(Path(path).resolve())
    card = model.Card(
        model.fingerprint(packed),
        dataclasses.replace(config.features, esm=esm if esm in REVISIONS else str(Path(esm).resolve()), path=path),
        store.source.key,
        config.encoder,
        calibration,
        model.fingerprint(splitter) if splitter else None,
        {
            "config": dataclasses.asdict(config),
            "esm_revision": REVISIONS.get(esm),
            "data": dataset.digests(),
            "validation": figures,
        },
        voting,
    )
    columns = {
        "label": [domain.label for domain in dataset.reference],
        "digest": list(map(digest, sequences)),
        "length": list(map(str, lengths)),
    }
    with atomic(folder) as partial:
        partial.mkdir()
        (partial / model.WEIGHTS).write_bytes(packed)
        if splitter:
            (partial / model.SPLITTER).write_bytes(splitter)
        write_library(partial / model.REFERENCE, reference, columns, folder.parent.name, card.fingerprint)
        model.write_card(partial, card)
