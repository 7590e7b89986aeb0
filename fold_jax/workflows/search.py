"""`search`: each query's best templates in a library."""

import dataclasses

from fold_jax.errors import FoldJaxError
from fold_jax.io.fasta import Sequences, as_usable_records
from fold_jax.io.files import PathLike
from fold_jax.io.names import Names
from fold_jax.retrieval.search import Points, nearest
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


def search(
    sequences: Sequences,
    library: PathLike,
    *,
    top_k: int = 10,
    model: Model | PathLike = "base",
    names: PathLike | None = None,
) -> list[Hit]:
    """The `top_k` templates of each query, best first, queries in the input's order."""
    if top_k < 1:
        raise FoldJaxError(f"top_k must be at least 1, not {top_k}")
    records = as_usable_records(sequences)
    model = as_model(model)
    templates, named = model.open_library(library), Names(names)
    templates.column("id", [])  # a model's own reference has none
    scores, positions = nearest(Points(model.embed([record.sequence for record in records])), templates.points, top_k)
    targets, labels = (templates.column(column, positions.ravel()) for column in ("id", "label"))
    found = positions.shape[1]
    return [
        Hit(records[row // found].id, target, score, row % found + 1, label, named.closest(label))
        for row, (target, score, label) in enumerate(zip(targets, scores.ravel().tolist(), labels, strict=True))
    ]
