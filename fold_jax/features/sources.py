"""Opens the source that a config names."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from fold_jax import batching
from fold_jax.errors import FoldJaxError
from fold_jax.features.extractor import Extractor
from fold_jax.features.tracks import PROFILES, FeatureConfig, NamedFiles, Source
from fold_jax.io.fasta import STAND_IN, Record


class Joined:
    """The parts of several sources, in the order of `config`."""

    def __init__(self, config: FeatureConfig, *sources: Source) -> None:
        self._sources, self.key = sources, "+".join(source.key for source in sources)
        self._given = [part for source in sources for part in source.parts]
        self.parts = [next(part for part in self._given if part.name == name) for name, _ in config.parts()]

    def __call__(self, sequences: Sequence[str]) -> list[batching.Features]:
        joined = (sum(parts, ()) for parts in zip(*(source(sequences) for source in self._sources), strict=True))
        return [tuple(arrays[self._given.index(part)] for part in self.parts) for arrays in joined]


def open_source(config: FeatureConfig, precision: str = "auto") -> Source:
    """PSI-BLAST gives profiles alone, so beside it ESM-2 gives any other track."""
    if config.source == "esm":
        return Extractor(config, precision)
    if not config.path:
        raise FoldJaxError(f"features from {config.source} need a place: --config.features.path, or a model's --inputs")
    if config.source != "psiblast":
        from fold_jax.features.files import ArraySource, FileSource

        return (FileSource if config.source == "files" else ArraySource)(config)

    from fold_jax.features.psiblast import PsiBlast

    rest = tuple(kind for kind in config.tracks if kind not in PROFILES)
    if not (profiles := tuple(kind for kind in config.tracks if kind not in rest)):
        raise FoldJaxError("features from psiblast need the pssm or the psfm track")
    searched = PsiBlast(dataclasses.replace(config, tracks=profiles))
    return (
        Joined(config, searched, Extractor(dataclasses.replace(config, tracks=rest), precision)) if rest else searched
    )


def genuine(record: Record) -> Record:
    """The record, unless its letters are stand-ins, from which features would be made up."""
    if record.description.endswith(STAND_IN):
        raise FoldJaxError(f"record {record.id}: has {STAND_IN}")
    return record


def registered(source: Source, records: Iterable[Record]) -> Iterable[Record]:
    """The records, which a source of files has to see before it is asked for their sequences."""
    return source.register(records) if isinstance(source, NamedFiles) else map(genuine, records)


def last_change(config: FeatureConfig) -> int:
    """When a file that the features are read from was last changed, or 0 if they come from no files."""
    if config.source not in ("files", "arrays") or not Path(config.path).is_dir():
        return 0
    return max((entry.stat().st_ctime_ns for entry in os.scandir(config.path) if entry.is_file()), default=0)
