"""`data`: download, filter and split a data set."""

from pathlib import Path

from fold_jax.errors import FoldJaxError
from fold_jax.evaluation.chains import rebuild_chains, twins_of
from fold_jax.evaluation.similarity import require_programs, similar_to_test
from fold_jax.evaluation.splits import split_domains
from fold_jax.io.downloads import download
from fold_jax.io.fasta import Record, read_fasta, usable_records, write_fasta
from fold_jax.io.files import PathLike, atomic, read_lines
from fold_jax.io.labels import Domain, read_domains
from fold_jax.progress import say

_LINDAHL_SIZE = 976


def _fetch_lindahl(folder: Path) -> list[Record]:
    """LINDAHL is the start of DeepFR's test file, whose headers are `id.label`."""
    published = read_fasta(download("lindahl"))[:_LINDAHL_SIZE]
    for half in "half_a", "half_b":
        (folder / f"{half}.txt").write_text(
            "".join(f"{line}\n" for _, line in read_lines(download(half))), encoding="utf-8"
        )
    return [Record(record.id.rpartition(".")[0], record.sequence, record.id.rpartition(".")[2]) for record in published]


def _chain_files(records: list[Record], train: list[Domain]) -> dict[str, list[Record]]:
    """The records of neighbouring domains. A chain with no domain in training is kept for testing."""
    chains, by_id = rebuild_chains(records), {record.id: record for record in records}
    files: dict[str, list[Record]] = {"chains": [], "test_chains": []}
    for chain, trained in zip(chains, twins_of(chains, train), strict=True):
        files["chains" if trained.size else "test_chains"] += [by_id[domain.id] for domain in chain.domains]
    return files


def data(
    out: PathLike,
    *,
    domains: PathLike | None = None,
    test: PathLike | None = None,
    chains: PathLike | None = None,
    split: str = "family",
    valid_fraction: float = 0.05,
    seed: int = 0,
) -> dict[str, int]:
    """Writes a new folder for `train`, and gives the number of records in each of its files.

    `reference.fa` has all the labelled `domains` (SCOPe 2.08 at 40% identity, if not given). Those that
    resemble `test.fa` (LINDAHL, if not given) are in `removed.fa`, the rest in `train.fa` and `valid.fa`.
    Neighbours, by the ranges in the headers of `chains` or `domains`, are in `chains.fa` and `test_chains.fa`.
    """
    if Path(out).exists():
        raise FoldJaxError(f"{out}: exists already; name a new folder")
    require_programs()
    split_domains([], split, valid_fraction)  # a bad setting is refused before the long work
    with atomic(out) as folder:
        folder.mkdir()
        domains = domains or download("scope")
        reference, ranged = read_domains(domains), list(usable_records(chains or domains))
        tests = list(usable_records(test)) if test else _fetch_lindahl(folder)
        say(f"Comparing {len(reference):,} domains with {len(tests):,} test sequences")
        similar = similar_to_test([domain.sequence for domain in reference], [record.sequence for record in tests])
        kept = [domain for position, domain in enumerate(reference) if position not in similar]
        train, valid = split_domains(kept, split, valid_fraction, seed)
        parts = {
            "reference": reference,
            "removed": [reference[i] for i in sorted(similar)],
            "train": train,
            "valid": valid,
        }
        files = {name: [domain.record for domain in part] for name, part in parts.items()} | {"test": tests}
        files |= _chain_files(ranged, train)
        files = {f"{name}.fa": records for name, records in files.items() if records}
        for name, records in files.items():
            write_fasta(folder / name, records)
    return {name: len(records) for name, records in files.items()}
