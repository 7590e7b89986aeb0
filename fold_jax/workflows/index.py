"""`index`: a template library from a labelled set."""

from pathlib import Path

import numpy as np

from fold_jax.io.fasta import digest
from fold_jax.io.files import PathLike, atomic, protect_inputs
from fold_jax.io.labels import Domain, fold_depth_of, read_labelled
from fold_jax.retrieval.library import Library, is_library, quantize, write_library
from fold_jax.retrieval.search import Points
from fold_jax.retrieval.sketch import sketch
from fold_jax.workflows.embed import embedded
from fold_jax.workflows.jobs import Job
from fold_jax.workflows.model import Model, as_model

_COLUMNS = ("id", "sequence", "label")


def _templates(library: Library) -> list[Domain]:
    return list(map(Domain, *map(library.column, _COLUMNS)))


def template_vectors(
    job: Job, templates: list[Domain], digests: list[str], model: Model, known: list[Library]
) -> np.ndarray:
    """Takes what it can from the `known` libraries, and embeds the rest."""
    vectors, missing = np.empty((len(templates), model.embedder.dim), np.int8), np.ones(len(templates), bool)
    for library in known:
        places = {key: place for place, key in enumerate(library.column("digest"))}
        found = np.array([places.get(key, -1) for key in digests])
        vectors[found >= 0], missing[found >= 0] = library.points.vectors[:][found[found >= 0]], False
    new = np.flatnonzero(missing)
    for row, vector in zip(new, embedded(job, (templates[i].record for i in new), model), strict=True):
        vectors[row] = quantize(vector)
    return vectors


def index(
    domains: PathLike,
    out: PathLike,
    *,
    labels: PathLike | None = None,
    add: bool = False,
    fold_depth: int | None = None,
    model: Model | PathLike = "base",
) -> int:
    """Writes a library of a FASTA file, or of another library's sequences, and gives its size.

    Labels are the headers' second words, or in the table `labels`. The first `fold_depth` dotted levels of one
    name its fold: 2 for SCOP's codes and 3 for CATH's unless given, and 0, the whole label, for any others.
    With `add`, the library at `out` is kept and grows; a template that it holds already is not held twice.
    """
    model, before = as_model(model), None
    known = [model.reference]
    if Path(domains).is_file() and is_library(domains):
        templates = _templates(before := Library(domains))
        known += [before] if before.fingerprint == model.card.fingerprint else []
    else:
        protect_inputs([out], [domains, labels])
        templates = read_labelled(domains, labels)
    if add:
        known.append(before := model.open_library(out))
        held = _templates(before)
        unique = set(held)
        templates = held + [template for template in templates if template not in unique]
    if before and fold_depth is None:
        fold_depth = before.fold_depth
    fold_depth = fold_depth_of([template.label for template in templates], fold_depth)

    with Job(out) as job, atomic(out) as partial:
        columns = {name: [getattr(template, name) for template in templates] for name in _COLUMNS}
        columns["digest"] = list(map(digest, columns["sequence"]))
        points = Points(template_vectors(job, templates, columns["digest"], model, known), sketch(columns["sequence"]))
        write_library(partial, points, columns, model.name, model.card.fingerprint, fold_depth)
    return len(templates)
