"""`search`: each query's best templates in a library."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict, Unpack, overload

import numpy as np

from fold_jax import batching
from fold_jax.errors import FoldJaxError
from fold_jax.fusion.columns import joined
from fold_jax.fusion.forest import Forest, read_forest
from fold_jax.io.fasta import Record, Sequences, usable_records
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


Found = tuple[list[str], np.ndarray, np.ndarray]  # some queries' ids, and their [query, rank] scores and positions


def _by_cosine(job: Job, records: Iterable[Record], model: Model, templates: Library, top_k: int) -> Iterator[Found]:
    vectors = embedded(job, records, model)
    return (
        ([done.id for done, _ in block], *nearest(Points(np.stack([v for _, v in block])), templates.points, top_k))
        for block in batching.chunks_by_size(zip(job, vectors, strict=True), lambda _: 1, QUERY_BLOCK)
    )


def _by_forest(
    job: Job,
    records: Iterable[Record],
    model: Model,
    templates: Library,
    top_k: int,
    forest: Forest,
    given: PairFeatures,
) -> Iterator[Found]:
    def with_sequences(sequences: list[str]) -> Iterator[bytes]:  # a job gives back nothing else of its input
        return (
            vector.tobytes() + text.encode() for vector, text in zip(model.embed(sequences), sequences, strict=True)
        )

    def ranked(block: list[Done]) -> Found:
        vectors = np.stack([np.frombuffer(done.result[: -done.length], np.float32) for done in block])
        _, positions = nearest(Points(vectors), templates.points, max(top_k, RERANKED))
        used, places = np.unique(positions, return_inverse=True)
        domains = [Domain(done.id, done.result[-done.length :].decode(), "") for done in block]
        domains += map(Domain, *(templates.column(column, used) for column in ("id", "sequence", "label")))
        known = {next(iter(given.views)): np.concatenate([quantize(vectors), templates.points.rows(used)])}
        pairs = np.stack([np.arange(len(block)).repeat(positions.shape[1]), len(block) + places.ravel()], axis=1)
        scores = forest.scoring(joined(given.parts(domains, known))).of(pairs).reshape(positions.shape)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :top_k]  # ties stay in the cosine's order
        scores, positions = (np.take_along_axis(array, order, axis=1) for array in (scores, positions))
        return [done.id for done in block], scores, positions

    job.run(model.register(records), with_sequences, f"embed with sequences {model.settings}")
    return map(ranked, batching.chunks_by_size(job, lambda _: 1, QUERY_BLOCK))


def _hits(found: Iterable[Found], templates: Library, named: Names) -> Iterator[Hit]:
    for queries, scores, positions in found:
        targets, labels = (templates.column(column, positions.ravel()) for column in ("id", "label"))
        ranks = positions.shape[1]
        for row, (target, score, label) in enumerate(zip(targets, scores.ravel().tolist(), labels, strict=True)):
            yield Hit(queries[row // ranks], target, score, row % ranks + 1, label, named.closest(label))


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
    with Job(out, shard) as job:
        if forest:
            options = PairOptions(model=model, models=models, profiles=profiles, store=store)
            given = PairFeatures(options, stored := read_forest(forest))
            found = _by_forest(job, usable_records(sequences), model, templates, top_k, stored, given)
        else:
            found = _by_cosine(job, usable_records(sequences), model, templates, top_k)
        with rows_to(out, Hit) as (add, collected):
            add(_hits(found, templates, named))
    return collected
