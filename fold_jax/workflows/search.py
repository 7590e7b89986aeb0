"""`search`: each query's best templates in a library."""

import dataclasses
from collections.abc import Iterator
from typing import TypedDict, Unpack, overload

import numpy as np

from fold_jax import batching
from fold_jax.errors import FoldJaxError
from fold_jax.io.fasta import Sequences, usable_records
from fold_jax.io.files import PathLike, protect_inputs, require_writable
from fold_jax.io.names import Names
from fold_jax.io.tables import rows_to
from fold_jax.retrieval.library import Library
from fold_jax.retrieval.search import QUERY_BLOCK, Points, nearest
from fold_jax.workflows.embed import embedded
from fold_jax.workflows.jobs import Job
from fold_jax.workflows.model import Model, as_model


@dataclasses.dataclass(frozen=True)
class Hit:
    """A row of `search`'s table. `score` is a cosine, and `rank` counts from 1."""

    query: str
    target: str
    score: float
    rank: int
    sccs: str
    name: str


def _hits(job: Job, vectors: Iterator[np.ndarray], templates: Library, top_k: int, named: Names) -> Iterator[Hit]:
    for block in batching.chunks_by_size(zip(job, vectors, strict=True), lambda _: 1, QUERY_BLOCK):
        scores, positions = nearest(Points(np.stack([vector for _, vector in block])), templates.points, top_k)
        targets, labels = (templates.column(column, positions.ravel()) for column in ("id", "label"))
        found = positions.shape[1]
        for row, (target, score, label) in enumerate(zip(targets, scores.ravel().tolist(), labels, strict=True)):
            yield Hit(block[row // found][0].id, target, score, row % found + 1, label, named.closest(label))


class _Options(TypedDict, total=False):
    top_k: int
    model: Model | PathLike
    names: PathLike | None
    shard: str


@overload
def search(sequences: Sequences, library: PathLike, out: None = None, **options: Unpack[_Options]) -> list[Hit]: ...
@overload
def search(sequences: Sequences, library: PathLike, out: PathLike, **options: Unpack[_Options]) -> None: ...
def search(
    sequences: Sequences,
    library: PathLike,
    out: PathLike | None = None,
    *,
    top_k: int = 10,
    model: Model | PathLike = "base",
    names: PathLike | None = None,
    shard: str = "1/1",
) -> list[Hit] | None:
    """Gives the `top_k` templates of each query, best first, or streams them to the table `out` (`-` prints it)."""
    if top_k < 1:
        raise FoldJaxError(f"top_k must be at least 1, not {top_k}")
    protect_inputs([out], [sequences, library, names])
    require_writable(out)
    model = as_model(model)
    templates, named = model.open_library(library), Names(names)
    templates.column("id", [])  # a model's own reference has none
    with Job(out, shard) as job:
        vectors = embedded(job, usable_records(sequences), model)
        with rows_to(out, Hit) as (add, collected):
            add(_hits(job, vectors, templates, top_k, named))
    return collected
