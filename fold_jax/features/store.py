"""The feature store: resumable, memory-mapped, and keyed by sequence digest and source.

Each source has a folder, in which each part is one file of float16 rows that only grows. An SQLite
index says where a sequence's rows are. Rows count once the index has them, so a kill loses one chunk.
"""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fold_jax import batching, hardware
from fold_jax.errors import FoldJaxError
from fold_jax.features.tracks import NamedFiles, Source
from fold_jax.io.cache import cache_folder
from fold_jax.io.fasta import digest
from fold_jax.io.files import PathLike
from fold_jax.io.versions import VERSIONS, check_stamp, stamp
from fold_jax.progress import progress_bar

_KIND = "feature store"
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS spans (
    view TEXT, digest TEXT, start INTEGER, stop INTEGER, PRIMARY KEY (view, digest)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS ends ON spans (view, stop);
PRAGMA user_version = {VERSIONS[_KIND]};
"""


class FeatureStore:
    """The features that one source has computed. Several processes may fill it at once."""

    def __init__(self, source: Source, root: PathLike | None = None) -> None:
        self.source, self._widths = source, dict(source.parts)
        if isinstance(source, NamedFiles):  # users change their files, so what was read from them is not kept
            self._temporary = tempfile.TemporaryDirectory(prefix="fold_jax-")
            root = self._temporary.name
        self.folder = Path(root or cache_folder() / "features", source.key)
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._index() as index:
            (version,) = index.execute("PRAGMA user_version").fetchone()
            if version == 0:
                index.executescript(_SCHEMA)
            else:
                check_stamp(self.folder, _KIND, stamp(_KIND) | {"version": str(version)})

    @contextlib.contextmanager
    def _index(self) -> Iterator[sqlite3.Connection]:
        path = self.folder / "index.sqlite"
        try:
            with contextlib.closing(sqlite3.connect(path, timeout=600)) as index, index:
                yield index
        except sqlite3.Error as error:
            raise FoldJaxError(f"{path}: {error}") from error

    def _spans(self, view: str) -> dict[str, slice]:
        with self._index() as index:
            rows = index.execute("SELECT digest, start, stop FROM spans WHERE view = ?", (view,))
            return {key: slice(start, stop) for key, start, stop in rows}

    def _file(self, index: sqlite3.Connection, view: str) -> tuple[Path, int]:
        """A view's file, and how many of its rows the index vouches for."""
        path = self.folder / f"{view}.f16"
        rows = index.execute("SELECT MAX(stop) FROM spans WHERE view = ?", (view,)).fetchone()[0] or 0
        if rows and (not path.exists() or path.stat().st_size < 2 * rows * self._widths[view]):
            raise FoldJaxError(f"{path}: shorter than its index says; delete {self.folder} to start anew")
        return path, rows

    def _append(self, view: str, arrays: dict[str, np.ndarray]) -> None:
        with self._index() as index:
            index.execute("BEGIN IMMEDIATE")  # also the lock on the view's file
            path, end = self._file(index, view)
            with path.open("ab") as file:
                file.truncate(2 * end * self._widths[view])
                for key, array in arrays.items():
                    span = view, key, end, end + len(array)
                    if index.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)", span).rowcount:
                        file.write(array.astype("<f2").tobytes())
                        end += len(array)
                file.flush()
                os.fsync(file.fileno())

    def fill(self, sequences: Sequence[str]) -> int:
        """Computes what is missing, and says for how many sequences."""
        stored = set.intersection(*(set(self._spans(view)) for view in self._widths))
        missing = [sequence for sequence in dict.fromkeys(sequences) if digest(sequence) not in stored]
        with progress_bar("Features", sum(map(len, missing)), "residues") as bar:
            for chunk in batching.chunks_by_size(sorted(missing, key=len, reverse=True), len, hardware.shapes().chunk):
                features = dict(zip(map(digest, chunk), self.source(chunk), strict=True))
                for number, view in enumerate(self._widths):
                    self._append(view, {key: parts[number] for key, parts in features.items()})
                bar.update(sum(map(len, chunk)))
        return len(missing)

    def read(self, sequences: Sequence[str]) -> list[batching.Features]:
        """For each sequence, a memory-mapped [length, channel] of each part. Fills the store first."""
        self.fill(sequences)
        keys = list(map(digest, sequences))
        columns = []
        for view in self._widths if keys else []:
            spans = self._spans(view)
            with self._index() as index:
                path, rows = self._file(index, view)
            values = np.asarray(np.memmap(path, "<f2", "r", shape=(rows, self._widths[view])))
            columns.append([values[spans[key]] for key in keys])
        return list(zip(*columns, strict=True))
