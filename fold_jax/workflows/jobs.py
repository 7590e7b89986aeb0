"""Runs a function over any number of sequences: in bounded memory, in shards, and on from an interruption.

The input is first copied to a temporary database, so a malformed file is refused before any work, and the work
can go by length. Results are keyed by sequence and settings, so a journal can never supply a stale one.
"""

import contextlib
import hashlib
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fold_jax import batching, hardware
from fold_jax.errors import FoldJaxError
from fold_jax.io import journal
from fold_jax.io.cache import cache_folder
from fold_jax.io.fasta import Record, digest
from fold_jax.io.files import PathLike, is_stream
from fold_jax.progress import progress_bar, say

Work = Callable[[list[str]], Iterable[bytes]]
_SCHEMA = """
CREATE TABLE records (offset INTEGER PRIMARY KEY, id TEXT, length INTEGER, problem TEXT, key TEXT, sequence TEXT);
CREATE TABLE results (key TEXT PRIMARY KEY, result BLOB);
"""
_LEFT = """
CREATE TABLE todo AS SELECT MIN(offset) AS offset, length FROM records
WHERE problem IS NULL AND key NOT IN (SELECT key FROM results) GROUP BY key ORDER BY length DESC, offset
"""


class Done(NamedTuple):
    """A record's `result`, or else the `problem` that it was skipped for."""

    id: str
    sequence: str  # empty if it was skipped
    length: int
    problem: str | None
    result: bytes


def parse_shard(shard: str) -> tuple[int, int]:
    """`2/8` is the second of eight."""
    if (found := re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard.strip())) and 1 <= int(found[1]) <= int(found[2]):
        return int(found[1]), int(found[2])
    raise FoldJaxError(f"shard {shard!r}: expected i/n with i from 1 to n, such as 1/8")


class Job:
    """Use it in a `with` block around the writing of the outputs: leaving without an error deletes the journal.

    The journal lies beside `out`, or in the user's cache if the results go to no file.
    """

    def __init__(self, out: PathLike | None = None, shard: str = "1/1") -> None:
        self._shard = parse_shard(shard)
        self._journal = None
        if out is not None and not is_stream(out):
            target = Path(out).resolve()
            self._journal = target.with_name(f".{target.name[:200]}.unfinished")

    def __enter__(self) -> "Job":
        self._database = sqlite3.connect("")  # on disk, and gone with the process
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.Error):
            raise FoldJaxError(f"the temporary folder (set TMPDIR for another): {error}") from error
        if error is None and self._journal:
            self._journal.unlink(missing_ok=True)

    def _take_in(self, records: Iterable[Record], settings: str) -> None:
        """Keeps this shard: a run of neighbouring records that holds its share of the residues."""
        self._database.executescript(_SCHEMA)
        total = 0
        for record in records:
            problem = record.problem
            sequence = "" if problem else record.sequence
            row = total, record.id, len(record.sequence), problem, digest(f"{settings} {sequence}"), sequence
            self._database.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", row)
            total += len(sequence) + 1
        number, shards = self._shard
        self._database.execute("DELETE FROM records WHERE offset * ? / ? != ?", (shards, total or 1, number - 1))

    def _residues(self) -> int:
        distinct = "SELECT length FROM records WHERE problem IS NULL GROUP BY key"
        return int(self._database.execute(f"SELECT TOTAL(length) FROM ({distinct})").fetchone()[0])

    def _cached_journal(self) -> Path | None:
        name = hashlib.sha256()
        for (key,) in self._database.execute("SELECT key FROM records"):
            name.update(key.encode())
        with contextlib.suppress(OSError):  # a home that cannot be written to only costs the resuming
            (folder := cache_folder() / "unfinished").mkdir(mode=0o700, parents=True, exist_ok=True)
            (path := folder / name.hexdigest()[:32]).touch()
            return path
        return None

    def _keep(self, results: Iterable[tuple[str, bytes]]) -> None:
        self._database.executemany("INSERT OR IGNORE INTO results VALUES (?, ?)", results)

    def run(self, records: Iterable[Record], work: Work, settings: str) -> None:
        """Calls `work` on chunks of the distinct sequences. `settings` names all else that its results depend on."""
        self._take_in(records, settings)
        total, size = self._residues(), hardware.shapes().chunk
        if not self._journal and total > size:
            self._journal = self._cached_journal()
        if self._journal:
            self._keep(journal.read_results(self._journal))
        self._database.execute(_LEFT)
        if done := total - int(self._database.execute("SELECT TOTAL(length) FROM todo").fetchone()[0]):
            say(f"Going on from an interrupted run: {done:,} of {total:,} residues are done")
        todo = self._database.execute(
            "SELECT key, sequence FROM todo CROSS JOIN records USING (offset) ORDER BY todo.rowid"
        )
        with progress_bar("Features", total, "residues", done) as bar:
            for chunk in batching.chunks_by_size(todo, lambda row: len(row[1]), size):
                keys, sequences = map(list, zip(*chunk, strict=True))
                results = dict(zip(keys, work(sequences), strict=True))
                if self._journal:
                    journal.append_results(self._journal, results)
                self._keep(results.items())
                bar.update(sum(map(len, sequences)))

    def __iter__(self) -> Iterator[Done]:
        """Every record of the shard, in the input's order."""
        query = f"SELECT {', '.join(Done._fields)} FROM records LEFT JOIN results USING (key) ORDER BY offset"
        return map(Done._make, self._database.execute(query))
