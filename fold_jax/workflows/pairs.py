"""`pairs`: FoldHSpherePro's features for every pair of a set. `forest`, `evaluate` and `search` get theirs here too."""

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

import h5py
import numpy as np

from fold_jax import batching, hardware
from fold_jax.errors import FoldJaxError
from fold_jax.features.esm_weights import REVISIONS
from fold_jax.features.sources import open_source, registered
from fold_jax.features.store import FeatureStore
from fold_jax.features.tracks import FeatureConfig
from fold_jax.fusion.columns import Columns, cosines, from_table, joined
from fold_jax.fusion.forest import Forest
from fold_jax.fusion.measures import TRACKS, measures
from fold_jax.io.fasta import Sequences, digest, usable_records
from fold_jax.io.files import PathLike, protect_inputs, require_writable, several
from fold_jax.io.hdf5 import read_embeddings
from fold_jax.io.labels import Domain
from fold_jax.io.tables import positions_of, read_pairs, write_pairs
from fold_jax.workflows.index import template_vectors
from fold_jax.workflows.jobs import Job
from fold_jax.workflows.model import Model, as_model

ESM = "facebook/esm2_t12_35M_UR50D"
_BLOCK = 2**20  # pairs whose features are held at once


class PairOptions(TypedDict, total=False):
    """Where the features of a pair come from."""

    model: Model | PathLike | None  # this one, and each of `models` and `embeddings`, gives a cosine
    models: Sequence[Model | PathLike] | None
    embeddings: PathLike | Sequence[PathLike] | None
    scores: PathLike | None  # a table whose columns stand in place of our own measures
    tracks: Sequence[str] | None  # that our own measures use: some of TRACKS, and by default all
    source: str | None  # of the tracks: esm (the default), files or psiblast
    profiles: PathLike | None  # the source's place: an ESM-2, a folder of files, or a BLAST database
    store: PathLike | None


def input_files(options: PairOptions) -> list[PathLike | None]:
    """Those that an output must not replace."""
    return [options.get("scores"), *several(options.get("embeddings"))]


class View(NamedTuple):
    """Embeddings by a model or from a file."""

    origin: str
    giver: Model | PathLike

    def vectors(self, domains: list[Domain]) -> np.ndarray:
        """[domain, dim]. A model embeds only what its reference lacks."""
        if not isinstance(model := self.giver, Model):
            return read_embeddings(model, [domain.id for domain in domains])
        with Job() as job:
            return template_vectors(
                job, domains, [digest(domain.sequence) for domain in domains], model, [model.reference]
            )


def _fingerprint(path: PathLike) -> str:
    """Of the model that `embed` made the file with. `read_embeddings` says what is wrong with a bad file."""
    if not (Path(path).is_file() and h5py.is_hdf5(path)):
        return ""
    with h5py.File(path) as file:
        return str(file.attrs.get("fingerprint", ""))


def open_views(options: PairOptions) -> dict[str, View]:
    """By their columns' names. A model's has its fingerprint, so the file that it embedded can take its place."""
    named, numbers = [], itertools.count(1)
    for model in map(as_model, filter(None, [options.get("model"), *(options.get("models") or [])])):
        named.append((model.card.fingerprint, View(f"model {model.name}", model)))
    for path in several(options.get("embeddings")):
        named.append((_fingerprint(path) or str(next(numbers)), View(f"embeddings {path}", path)))
    views: dict[str, View] = {}
    for key, view in named:
        if (first := views.setdefault(f"cosine_{key}", view)) is not view:
            raise FoldJaxError(f"{first.origin} and {view.origin} are of one model; give one of them")
    return views


def _track_config(options: PairOptions, forest: Forest | None) -> FeatureConfig:
    if forest and (options.get("tracks") or options.get("source")):
        raise FoldJaxError(f"{forest.path}: keeps the tracks and the source that it was fitted on; leave those out")
    if forest and not forest.card.features:
        raise FoldJaxError(f"{forest.path}: was fitted on a table of scores, so only `evaluate --scores` can use it")
    tracks, source = options.get("tracks") or TRACKS, options.get("source") or "esm"
    if unknown := {*tracks} - {*TRACKS} or {source} - {"esm", "files", "psiblast"}:
        choices = f"the tracks are {', '.join(TRACKS)}, and the sources esm, files and psiblast"
        raise FoldJaxError(f"no track or source {min(unknown)!r}: {choices}")
    asked: dict[str, Any] = {"tracks": tuple(track for track in TRACKS if track in tracks), "source": source}
    config = (forest and forest.card.features) or FeatureConfig(ESM, **asked)
    if place := options.get("profiles"):
        place = str(place if place in REVISIONS else Path(place).resolve())
        asked = {"esm" if config.source == "esm" else "path": place}
        return dataclasses.replace(config, **asked)
    if config.source != "esm" and not config.path:
        raise FoldJaxError(f"tracks from {config.source} need their place in --profiles")
    return config


class PairFeatures:
    """The options, opened and checked. With a `forest`, the tracks are those that it was fitted on."""

    def __init__(self, options: PairOptions, forest: Forest | None = None) -> None:
        hardware.use_compilation_cache()
        self.views, self.table = open_views(options), options.get("scores")
        self.config: FeatureConfig | None = None
        self.key, self.origin = "", f"scores {self.table}"
        if self.table:
            if any(map(options.get, ("tracks", "source", "profiles"))):
                raise FoldJaxError(f"{self.table}: takes the place of tracks, source and profiles; leave those out")
            return
        self.config = _track_config(options, forest)
        self._store = FeatureStore(open_source(self.config), options.get("store"))
        self.key, self.origin = self._store.source.key, f"measures on {self.config.origin}"
        if forest:
            if self.key != forest.card.source:
                raise FoldJaxError(
                    f"{self.config.origin}: not the source of the tracks that {forest.path} was fitted on"
                )
            forest.order([*self._measures([]).names, *self.views])

    def _measures(self, domains: list[Domain]) -> Columns:
        def read(positions: np.ndarray) -> list[batching.Features]:
            records = registered(self._store.source, (domains[position].record for position in positions))
            return self._store.read([record.sequence for record in records])

        return measures([domain.sequence for domain in domains], self.config.tracks if self.config else (), read)

    def parts(self, domains: list[Domain], known: Mapping[str, np.ndarray] | None = None) -> list[Columns]:
        """The table or our own measures, and then any cosines. `known` has the vectors of some views already."""
        positions = {domain.id: position for position, domain in enumerate(domains)}
        first = from_table(read_pairs(self.table, positions)) if self.table else self._measures(domains)
        if twice := self.views.keys() & first.names:
            raise FoldJaxError(f"{self.table}: has the column {min(twice)} already, of {self.views[min(twice)].origin}")
        known = known or {}
        vectors = {name: known[name] if name in known else view.vectors(domains) for name, view in self.views.items()}
        return [first, cosines(vectors)] if vectors else [first]

    def __str__(self) -> str:
        return ", ".join([self.origin, *(view.origin for view in self.views.values())])


def pairs(sequences: Sequences, out: PathLike, **options: Unpack[PairOptions]) -> list[str]:
    """Writes the table `query template feature...` (`-` prints it), and gives the features' names.

    Every feature is the same both ways, so each pair has one row. `PairOptions` lists the options, but for `scores`.
    """
    if options.get("scores"):
        raise FoldJaxError("pairs takes no scores; give them to `forest` or `evaluate`")
    protect_inputs([out], [sequences, *input_files(options)])
    require_writable(out)
    domains = list(map(Domain.of, usable_records(sequences)))
    named = sequences if isinstance(sequences, str | os.PathLike) else "the sequences"
    ids = list(positions_of([domain.id for domain in domains], named))
    columns = joined(PairFeatures(options).parts(domains))
    runs = batching.chunks_by_size(range(len(ids) - 1), lambda query: len(ids) - query, _BLOCK)
    blocks = (np.argwhere(np.array(run)[:, None] < np.arange(len(ids))) + np.array([run[0], 0]) for run in runs)
    write_pairs(out, ids, columns.names, ((block, columns.of(block)) for block in blocks))
    return columns.names
