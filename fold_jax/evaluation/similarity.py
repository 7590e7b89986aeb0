"""Finds domains that resemble a test set, by the papers' recipe: MMseqs2, BLAST+ and CD-HIT-2D."""

import collections
import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from fold_jax.io.fasta import Record, write_fasta
from fold_jax.io.programs import CORES, require_installed, run_program

_E_VALUE = 1e-4
_WORD = 12


def require_programs() -> None:
    """Refuses at once if an outside program is missing."""
    require_installed("mmseqs", "makeblastdb", "blastp", "cd-hit-2d")


@contextlib.contextmanager
def _workspace(queries: Sequence[str], targets: Sequence[str]) -> Iterator[Path]:
    """The programs see numbers for ids and fixed file names, because each mangles users' names in its own way."""
    with tempfile.TemporaryDirectory() as folder:
        for name, sequences in ("queries", queries), ("targets", targets):
            write_fasta(
                Path(folder, f"{name}.fa"),
                (Record(f"s{i}", sequence) for i, sequence in enumerate(sequences)),
            )
        yield Path(folder)


def _run(folder: Path, command: str) -> None:
    run_program(command.split(), folder)


def _hits(path: Path) -> dict[tuple[int, int], float]:
    """Bit scores by (query, target) position, from a table in BLAST's format 6."""
    with path.open(encoding="utf-8") as table:
        return {(int(query[1:]), int(target[1:])): float(bits) for query, target, *_, bits in map(str.split, table)}


def blast_pairs(queries: Sequence[str], targets: Sequence[str]) -> set[tuple[int, int]]:
    """The (query, target) positions that BLAST+ aligns at E <= 1e-4."""
    with _workspace(queries, targets) as folder:
        _run(folder, "makeblastdb -in targets.fa -dbtype prot -out db")
        _run(
            folder,
            f"blastp -query queries.fa -db db -evalue {_E_VALUE} -max_target_seqs {len(targets)} "
            f"-outfmt 6 -out hits -num_threads {CORES}",
        )
        return set(_hits(folder / "hits"))


def mmseqs_hits(
    queries: Sequence[str], targets: Sequence[str], identity: float = 0.25, e_value: float = _E_VALUE
) -> dict[tuple[int, int], float]:
    """The bit score of each (query, target) that MMseqs2 aligns, at its most sensitive, within those limits."""
    with _workspace(queries, targets) as folder:
        _run(
            folder,
            f"mmseqs easy-search queries.fa targets.fa hits tmp --dbtype 1 -s 7.5 "
            f"--min-seq-id {identity} -e {e_value} --max-seqs {len(targets)}",
        )
        return _hits(folder / "hits")


def cd_hit_matches(queries: Sequence[str], targets: Sequence[str]) -> set[int]:
    """The positions of the queries that CD-HIT-2D finds at 40% identity or more to a target."""
    with _workspace(queries, targets) as folder:
        # Without -s2 and -S2, a query is never compared with a target that is shorter than itself.
        _run(
            folder,
            "cd-hit-2d -i targets.fa -i2 queries.fa -o novel -c 0.4 -n 2 -s2 0 -S2 100000 -d 0 -M 0 -T 0",
        )
        novel = {int(line[2:]) for line in (folder / "novel").read_text().splitlines() if line.startswith(">")}
    return set(range(len(queries))) - novel


def twins(queries: Sequence[str], targets: Sequence[str]) -> list[list[int]]:
    """For each query, the targets that are the same protein, as another release of SCOP may trim or mutate it.

    They share a fifth of the query's words of 12 residues, as sequences of about 88% identity do.
    """

    def words(sequence: str) -> set[str]:
        return {sequence[start : start + _WORD] for start in range(max(1, len(sequence) - _WORD + 1))}

    owners = collections.defaultdict(list)
    for query, sequence in enumerate(queries):
        for word in words(sequence):
            owners[word].append(query)
    found: list[list[int]] = [[] for _ in queries]
    for target, sequence in enumerate(targets):
        shared = collections.Counter(query for word in words(sequence) for query in owners.get(word, ()))
        for query, count in shared.items():
            if count >= (len(queries[query]) - _WORD) / 5:
                found[query].append(target)
    return found


def similar_to_test(sequences: Sequence[str], test: Sequence[str]) -> set[int]:
    """The positions of the sequences that any of the three programs matches to a test sequence."""
    aligned = blast_pairs(sequences, test) | set(mmseqs_hits(sequences, test))
    same = set(test)  # a short sequence can be missed by all three even when it is identical
    return (
        {query for query, _ in aligned}
        | cd_hit_matches(sequences, test)
        | {i for i, s in enumerate(sequences) if s in same}
    )
