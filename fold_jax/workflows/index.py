"""`index`: a template library from a labelled set."""

from pathlib import Path

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.fasta import digest
from fold_jax.io.files import PathLike, atomic
from fold_jax.io.labels import Domain, read_domains
from fold_jax.retrieval.library import Library, is_library, quantize, write_library
from fold_jax.retrieval.search import Points
from fold_jax.workflows.model import Model, as_model


def _read(source: PathLike, out: PathLike) -> list[Domain]:
    if Path(source).is_file() and is_library(source):
        return list(map(Domain, *map(Library(source).column, ("id", "sequence", "label"))))
    if Path(source).resolve() == Path(out).resolve():
        raise FoldJaxError(f"{out}: is the input too; give the library another name")
    return read_domains(source, hierarchy=False)


def index(domains: PathLike, out: PathLike, *, model: Model | PathLike = "base") -> int:
    """Writes a library of a labelled FASTA file, or of another library's sequences, and gives its size.

    Sequences that are in the model's own reference take their vectors from there.
    """
    templates = _read(domains, out)
    model = as_model(model)
    with atomic(out) as partial:
        digests = [digest(template.sequence) for template in templates]
        known = {key: position for position, key in enumerate(model.reference.column("digest"))}
        positions = np.array([known.get(key, -1) for key in digests])
        vectors = model.reference.points.vectors[:][positions]
        new = np.flatnonzero(positions < 0)
        vectors[new] = quantize(model.embed([templates[i].sequence for i in new]))
        columns = {name: [getattr(template, name) for template in templates] for name in ("id", "sequence", "label")}
        write_library(partial, Points(vectors), columns | {"digest": digests}, model.name, model.card.fingerprint)
    return len(templates)
