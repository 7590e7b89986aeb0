"""`embed`: one unit vector for each sequence."""

from collections.abc import Iterable, Iterator
from typing import overload

import numpy as np

from fold_jax.io.fasta import Record, Sequences, usable_records
from fold_jax.io.files import PathLike, atomic, protect_inputs
from fold_jax.io.hdf5 import write_embeddings
from fold_jax.workflows.jobs import Job
from fold_jax.workflows.model import Model, as_model


def embedded(job: Job, records: Iterable[Record], model: Model) -> Iterator[np.ndarray]:
    """Runs the job, and gives each record's vector."""
    job.run(
        model.register(records),
        lambda sequences: map(np.ndarray.tobytes, model.embed(sequences)),
        f"embed {model.settings}",
    )
    return (np.frombuffer(done.result, np.float32) for done in job)


@overload
def embed(sequences: Sequences, out: None = None, *, model: Model | PathLike = ..., shard: str = ...) -> np.ndarray: ...
@overload
def embed(sequences: Sequences, out: PathLike, *, model: Model | PathLike = ..., shard: str = ...) -> None: ...
def embed(
    sequences: Sequences, out: PathLike | None = None, *, model: Model | PathLike = "base", shard: str = "1/1"
) -> np.ndarray | None:
    """Gives the [record, dim] embeddings in the input's order, or streams them to the HDF5 file `out`.

    `shard="2/8"` does the second eighth of the input. An interrupted call goes on where it stopped.
    """
    protect_inputs([out], [sequences])
    model = as_model(model)
    with Job(out, shard) as job:
        if out is None:
            return np.fromiter(embedded(job, usable_records(sequences), model), (np.float32, (model.embedder.dim,)))
        with atomic(out) as partial:
            vectors = embedded(job, usable_records(sequences), model)
            made_by = {
                "model": model.name,
                "fingerprint": model.card.fingerprint,
                "features": model.card.features.origin,
            }
            write_embeddings(partial, [done.id for done in job], vectors, made_by)
    return None
