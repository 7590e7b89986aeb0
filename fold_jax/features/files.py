"""Sources that read each sequence's features from the user's files, which are named by its record's id."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from fold_jax import batching
from fold_jax.errors import FoldJaxError
from fold_jax.features import profiles
from fold_jax.features.tracks import AMINO_ACIDS, FeatureConfig, Track, contact_image, one_hot
from fold_jax.io import authors
from fold_jax.io.contacts import read_contacts
from fold_jax.io.fasta import Record
from fold_jax.io.folders import Folder
from fold_jax.io.labels import Domain
from fold_jax.io.structure import EXPOSURES, STRUCTURES, read_exposure, read_structure
from fold_jax.progress import progress_bar

_Files = dict[str, tuple[str, Path]]  # for each kind of file that a record needs, its suffix and its path
_PROFILES = {"pssm": profiles.pssm_profile, "hhm": profiles.hhm_profile, "a3m": profiles.a3m_profile}
# The first that is there is read. PSIPRED leaves its first pass in `.ss`, beside its result in `.ss2`.
_SUFFIXES = {
    "profile": tuple(_PROFILES),
    "structure": ("ss2", "horiz", "ss", "ss8"),
    "exposure": ("acc", "acc20"),
    "contacts": ("ccmpred", "mat"),
    "array": ("npy",),
}


def _check(path: Path, record: Record, length: int, letters: str | None = None) -> None:
    """Refuses a file of another sequence. Programs rewrite rare letters such as U and B, so those match any."""
    if length != len(record.sequence):
        raise FoldJaxError(f"{path}: has {length} residues, but record {record.id} has {len(record.sequence)}")
    if letters and letters != record.sequence:
        for position, (theirs, ours) in enumerate(zip(letters.upper(), record.sequence, strict=False), 1):
            if theirs != ours and theirs in AMINO_ACIDS and ours in AMINO_ACIDS:
                raise FoldJaxError(f"{path}: has {theirs} at position {position}, but record {record.id} has {ours}")


class _FolderSource(abc.ABC):
    """A source is given sequences alone, so `register` must see their records first."""

    def __init__(self, config: FeatureConfig, kinds: Iterable[str]) -> None:
        self._config, self._kinds = config, list(kinds)
        self._known: dict[str, tuple[Record, _Files]] = {}

    @abc.abstractmethod
    def _read(self, record: Record, files: _Files) -> batching.Features: ...

    def register[Named: Record | Domain](self, records: Iterable[Named]) -> Iterator[Named]:
        """Passes records on, and notes where their files are. One that cannot be embedded needs none."""
        folder = Folder(self._config.path)
        for given in records:
            record = Record(given.id, given.sequence)
            if not record.problem:
                files = {kind: folder.find(record.id, _SUFFIXES[kind]) for kind in self._kinds}
                twin, its_files = self._known.get(record.sequence, (record, files))
                if twin.id != record.id and not all(
                    map(np.array_equal, self._read(twin, its_files), self._read(record, files))
                ):
                    raise FoldJaxError(
                        f"{self._config.path}: records {twin.id} and {record.id} have one sequence, "
                        "but files that differ; leave one of them out"
                    )
                self._known[record.sequence] = record, files
            yield given

    def __call__(self, sequences: Sequence[str]) -> list[batching.Features]:
        features = []
        with progress_bar("Reading", len(sequences), "records") as bar:
            for sequence in sequences:
                if sequence not in self._known:
                    raise FoldJaxError(f"{self._config.path}: sequence {sequence[:20]} has no id to find its files by")
                features.append(self._read(*self._known[sequence]))
                bar.update()
        return features


class FileSource(_FolderSource):
    """The output of PSI-BLAST, HH-suite, SCRATCH, PSIPRED and CCMpred."""

    key = "files-v1"

    def __init__(self, config: FeatureConfig) -> None:
        if "layers" in config.tracks:
            raise FoldJaxError("only ESM-2 gives the `layers` track; name others in features.tracks")
        kinds = ("profile" if track in ("pssm", "psfm") else track for track in config.tracks if track != "residues")
        super().__init__(config, kinds)
        self.parts = config.parts()

    def _read(self, record: Record, files: _Files) -> batching.Features:
        tracks = {"residues": one_hot(record.sequence)}
        for kind, (suffix, path) in files.items():
            if kind == "profile":
                sequence, tracks["pssm"], tracks["psfm"] = _PROFILES[suffix](path)
                _check(path, record, len(sequence), sequence)
            elif kind == "structure":
                letters, states = read_structure(path)
                _check(path, record, len(states), letters)
                tracks[kind] = one_hot(states, STRUCTURES)
            elif kind == "exposure":
                tracks[kind] = one_hot(read_exposure(path), EXPOSURES)
                _check(path, record, len(tracks[kind]))
            else:
                contacts = read_contacts(path)
                _check(path, record, len(contacts))
                tracks[kind] = contact_image(contacts, self._config.image, self._config.pixel)
        return tuple(tracks[track].astype(np.float16) for track in self._config.tracks)


class ArraySource(_FolderSource):
    """The FoldHSphere authors' `NAME.npy`, as one part: the files do not say which column is which."""

    key = "arrays-v1"

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__(config, ["array"])
        self.parts = [Track("array", authors.WIDTH)]

    def _read(self, record: Record, files: _Files) -> batching.Features:
        _, path = files["array"]
        array = authors.read_array(path)
        _check(path, record, len(array))
        pairs = zip(record.sequence, authors.stand_in_sequence(array) or "", strict=False)
        renaming = {(ours, theirs) for ours, theirs in pairs if ours in AMINO_ACIDS and theirs in AMINO_ACIDS}
        if any(len(set(side)) < len(renaming) for side in zip(*renaming, strict=True)):
            raise FoldJaxError(f"{path}: its one-hot columns spell another sequence than record {record.id}")
        return (array.astype(np.float16),)
