"""`embed`: one unit vector for each sequence."""

import numpy as np

from fold_jax.io.fasta import Sequences, as_usable_records
from fold_jax.io.files import PathLike, atomic
from fold_jax.io.hdf5 import write_embeddings
from fold_jax.workflows.model import Model, as_model


def embed(sequences: Sequences, out: PathLike | None = None, *, model: Model | PathLike = "base") -> np.ndarray:
    """The [record, dim] embeddings in the input's order, also written to the HDF5 file `out` if it is given."""
    records = as_usable_records(sequences)
    model = as_model(model)
    if out is None:
        return model.embed([record.sequence for record in records])
    with atomic(out) as partial:
        vectors = model.embed([record.sequence for record in records])
        made_by = {
            "model": model.name,
            "fingerprint": model.card.fingerprint,
            "features": model.card.features.esm,
        }
        write_embeddings(partial, [record.id for record in records], vectors, made_by)
    return vectors
