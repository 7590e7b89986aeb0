"""`search`: each query's best templates in a library."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TypedDict, Unpack, overload

import numpy as np

from fold_jax import batching
from fold_jax.errors import FoldJaxError
from fold_jax.fusion.columns import joined
from fold_jax.fusion.forest import Forest, read_forest
from fold_jax.io.fasta import Sequences, usable_records
from fold_jax.io.files import PathLike, protect_inputs, require_writable
from fold_jax.io.labels import Domain
from fold_jax.io.names import Names
from fold_jax.io.tables import rows_to
from fold_jax.retrieval.library import Library, quantize
from fold_jax.retrieval.search import QUERY_BLOCK, Points, nearest
from fold_jax.workflows.embed import embedded
from fold_jax.workflows.jobs import Done, Job
from fold_jax.workflows.model import Model, as_model
from fold_jax.workflows.pairs import PairFeatures, PairOptions

RERANKED = 50  # of a query's nearest templates, unless more are asked for


@dataclasses.dataclass(frozen=True)
class Hit:
    """A row of `search`'s table. `score` is a cosine or a forest's vote, and `rank` counts from 1."""

    query: str
    target: str
    score: float
    rank: int
    sccs: str
    name: str


Found = tuple[np.ndarray, np.ndarray]  # [query, rank] scores and positions


def _reranked(
    queries: list[Done], vectors: np.ndarray, templates: Library, top_k: int, forest: Forest, given: PairFeatures
) -> Found:
    _, positions = nearest(Points(vectors), templates.points, max(top_k, RERANKED))
    used, places = np.unique(positions, return_inverse=True)
    domains = [Domain(done.id, done.sequence, "") for done in queries]
    domains += map(Domain, *(templates.column(column, used) for column in ("id", "sequence", "label")))
    known = {next(iter(given.views)): np.concatenate([quantize(vectors), templates.points.rows(used)])}
    pairs = np.stack([np.arange(len(queries)).repeat(positions.shape[1]), len(queries) + places.ravel()], axis=1)
    scores = forest.scoring(joined(given.parts(domains, known))).of(pairs).reshape(positions.shape)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :top_k]  # ties stay in the cosine's order
    return np.take_along_axis(scores, order, axis=1), np.take_along_axis(positions, order, axis=1)


def _hits(queries: list[Done], found: Found, templates: Library, named: Names) -> Iterator[Hit]:
    scores, positions = found
    targets, labels = (templates.column(column, positions.ravel()) for column in ("id", "label"))
    ranks = positions.shape[1]
    for row, (target, score, label) in enumerate(zip(targets, scores.ravel().tolist(), labels, strict=True)):
        yield Hit(queries[row // ranks].id, target, score, row % ranks + 1, label, named.closest(label))


class _Options(TypedDict, total=False):
    top_k: int
    model: Model | PathLike
    names: PathLike | None
    shard: str
    forest: PathLike | None
    models: Sequence[Model | PathLike] | None
    profiles: PathLike | None
    store: PathLike | None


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
    forest: PathLike | None = None,
    models: Sequence[Model | PathLike] | None = None,
    profiles: PathLike | None = None,
    store: PathLike | None = None,
) -> list[Hit] | None:
    """Gives the `top_k` templates of each query, best first, or streams them to the table `out` (`-` prints it).

    A `forest` ranks the nearest ones again. `models`, `profiles` and `store` are for its features: see `PairOptions`.
    """
    if not forest and (models or profiles or store):
        raise FoldJaxError("search takes models, profiles and store only with a forest")
    if top_k < 1:
        raise FoldJaxError(f"top_k must be at least 1, not {top_k}")
    protect_inputs([out], [sequences, library, names, forest])
    require_writable(out)
    model = as_model(model)
    templates, named = model.open_library(library), Names(names)
    templates.column("id", [])  # a model's own reference has none
    if forest:
        stored = read_forest(forest)
        given = PairFeatures(PairOptions(model=model, models=models, profiles=profiles, store=store), stored)
    with Job(out, shard) as job:
        results = zip(embedded(job, usable_records(sequences), model), job, strict=True)
        with rows_to(out, Hit) as (add, collected):
            for block in batching.chunks_by_size(results, lambda _: 1, QUERY_BLOCK):
                vectors, queries = np.stack([vector for vector, _ in block]), [done for _, done in block]
                if forest:
                    found = _reranked(queries, vectors, templates, top_k, stored, given)
                else:
                    found = nearest(Points(vectors), templates.points, top_k)
                add(_hits(queries, found, templates, named))
    return collected
