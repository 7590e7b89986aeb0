"""`evaluate`: LINDAHL's protocols on any labelled set, for a model, for embeddings or for pair scores."""

import collections
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.evaluation.ranking import cosine_scores, three_levels, two_halves
from fold_jax.io.files import PathLike
from fold_jax.io.hdf5 import read_embeddings
from fold_jax.io.labels import read_domains
from fold_jax.io.tables import read_ids, read_scores

if TYPE_CHECKING:
    from fold_jax.workflows.model import Model


def evaluate(
    labels: PathLike,
    *,
    model: "Model | PathLike | None" = None,
    embeddings: PathLike | Sequence[PathLike] | None = None,
    scores: PathLike | None = None,
    halves: Sequence[PathLike] | None = None,
) -> dict[str, Any]:
    """Top-1 and top-5 in percent at `family`, `superfamily` and `fold` level, and `two_fold` for `halves`.

    Give one of `model`, `embeddings` (the cosines of several files are averaged) and `scores`.
    """
    if sum(map(bool, (model, embeddings, scores))) != 1:
        raise FoldJaxError("evaluate needs exactly one of model, embeddings and scores")
    domains = read_domains(labels)
    ids, codes = [domain.id for domain in domains], [domain.label for domain in domains]
    if len(set(ids)) < len(ids):
        raise FoldJaxError(f"{labels}: record {collections.Counter(ids).most_common(1)[0][0]}: its id is not unique")
    positions = {name: position for position, name in enumerate(ids)}
    sides = [read_ids(half, positions) for half in halves or []]
    if halves and len(sides) != 2:
        raise FoldJaxError(f"halves needs two files, not {len(sides)}")
    if halves and (shared := np.intersect1d(sides[0], sides[1])).size:
        raise FoldJaxError(f"{halves[0]} and {halves[1]} both list {ids[shared[0]]}")

    if model:
        from fold_jax.workflows.embed import embed  # the other two sources need no JAX
        from fold_jax.workflows.model import as_model

        model = as_model(model)
        score = cosine_scores(embed([domain.sequence for domain in domains], model=model))
        source = f"model {model.name} on {model.card.features.esm}"
    elif scores:
        score, source = read_scores(scores, positions).__getitem__, f"scores {scores}"
    else:
        files = [embeddings] if isinstance(embeddings, str | os.PathLike) else list(embeddings or [])
        score = cosine_scores(*(read_embeddings(file, ids) for file in files))
        source = f"embeddings {','.join(map(str, files))}"
    two_fold = {"two_fold": two_halves(score, codes, *sides)} if sides else {}
    return three_levels(score, codes) | two_fold | {"source": source}
