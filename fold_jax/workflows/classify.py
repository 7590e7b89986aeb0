"""`classify`: each sequence's fold by a fitted DeepSVM-fold."""

import dataclasses
from collections.abc import Iterator
from typing import TypedDict, Unpack, overload

import msgspec
import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.fasta import Sequences, records_of
from fold_jax.io.files import PathLike, protect_inputs, require_writable
from fold_jax.io.names import Names
from fold_jax.io.tables import rows_to
from fold_jax.workflows.jobs import Done, Job
from fold_jax.workflows.svm import read_svm
from fold_jax.workflows.views import Models, as_models, run_views


@dataclasses.dataclass(frozen=True, kw_only=True)
class Classification:
    """A row of `classify`'s table. A skipped record has only `query` and `status`."""

    query: str
    fold: str = ""
    fold_name: str = ""
    margin: float | None = None  # of the fold's closest contest with another; negative if it lost one
    status: str  # `classified` or `skipped: REASON`


def _row(done: Done, named: Names) -> Classification:
    if done.problem:
        return Classification(query=done.id, status=f"skipped: {done.problem}")
    fold, margin = msgspec.json.decode(done.result)
    return Classification(query=done.id, fold=fold, fold_name=named[fold], margin=margin, status="classified")


class _Options(TypedDict, total=False):
    models: Models | None
    names: PathLike | None
    shard: str


@overload
def classify(
    sequences: Sequences, svm: PathLike, out: None = None, **options: Unpack[_Options]
) -> list[Classification]: ...
@overload
def classify(sequences: Sequences, svm: PathLike, out: PathLike, **options: Unpack[_Options]) -> None: ...
def classify(
    sequences: Sequences,
    svm: PathLike,
    out: PathLike | None = None,
    *,
    models: Models | None = None,
    names: PathLike | None = None,
    shard: str = "1/1",
) -> list[Classification] | None:
    """Gives a row for each record, taken whole, or streams the rows to the table `out` (`-` prints it).

    `models` are the SVM's views in its order, if they are open already or no longer where they were at the fitting.
    """
    protect_inputs([out], [sequences, svm, names])
    require_writable(out)
    fitted, legend, checksum = read_svm(svm)
    views, named = as_models(models or legend.models), Names(names)
    if len(views) != len(legend.models):
        raise FoldJaxError(f"{svm}: has {len(legend.models)} view(s), not {len(views)}: {','.join(legend.models)}")
    for view, place, fingerprint in zip(views, legend.models, legend.fingerprints, strict=True):
        if view.card.fingerprint != fingerprint:
            raise FoldJaxError(
                f"{svm}: model {view.name} is not the one that it was fitted with ({fingerprint}, then {place}); "
                "name its models in their order, or fit it again with `fold-jax svm`"
            )

    def work(embeddings: list[np.ndarray]) -> Iterator[bytes]:
        for number, margin in zip(*fitted.predict(embeddings), strict=True):
            yield msgspec.json.encode((legend.folds[number], float(margin)))

    with Job(out, shard) as job:
        run_views(job, records_of(sequences), views, work, f"classify {checksum}")
        with rows_to(out, Classification) as (add, collected):
            add(_row(done, named) for done in job)
    return collected
