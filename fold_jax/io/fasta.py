"""FASTA files of protein sequences."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, atomic, read_lines

MAX_LENGTH = 40_000
_NUCLEIC = "looks like DNA or RNA, not protein"
_LAYOUT = re.compile(r"[\s\d.\-]")


@dataclasses.dataclass(frozen=True)
class Record:
    """A sequence with its id (the header's first word) and the rest of its header."""

    id: str
    sequence: str
    description: str = ""

    @property
    def problem(self) -> str | None:
        """Why the sequence cannot be embedded, if so."""
        if not self.sequence:
            return "empty sequence"
        if len(self.sequence) > MAX_LENGTH:
            return f"{len(self.sequence):,} residues, over the limit of {MAX_LENGTH:,}"
        if odd := re.search("[^A-Z]", self.sequence):
            return f"{odd[0]!r} at position {odd.start() + 1} is not an amino acid"
        if re.fullmatch("[ACGTUN]{20,}", self.sequence) and len(set(self.sequence)) > 3:
            return _NUCLEIC
        return None


def digest(sequence: str) -> str:
    """The key of a sequence in stores and libraries: the first 128 bits of its SHA-256, in hex."""
    return hashlib.sha256(sequence.encode()).hexdigest()[:32]


def clean(text: str) -> str:
    """Upper case, without spaces, position numbers, gaps or a final stop."""
    return _LAYOUT.sub("", text).encode().upper().decode().rstrip("*")


def _parse(path: PathLike) -> Iterator[Record]:
    header: list[str] = []
    lines: list[str] = []
    for number, line in read_lines(path):
        line = line.lstrip("\ufeff")  # files joined with `cat` keep their byte-order marks
        if line.startswith(">"):
            if header:
                yield Record(header[0], clean("".join(lines)), *header[1:])
            header, lines = line[1:].split(maxsplit=1), []
            if not header:
                raise FoldJaxError(f"{path}: line {number}: the header has no id")
        elif line.startswith((";", "#")):
            continue
        elif not header:
            raise FoldJaxError(f"{path}: line {number}: not FASTA: {line[:30]!r} is before any '>' header")
        elif ">" in line:
            raise FoldJaxError(f"{path}: line {number}: a '>' header must start a line of its own")
        else:
            lines.append(line)
    if header:
        yield Record(header[0], clean("".join(lines)), *header[1:])


def read_fasta(path: PathLike) -> list[Record]:
    """Every record of the file, in order, those with a `problem` too."""
    records = list(_parse(path))
    if not records:
        raise FoldJaxError(f"{path}: holds no FASTA records")
    if all(record.problem == _NUCLEIC for record in records):
        raise FoldJaxError(f"{path}: {_NUCLEIC}; translate it first")
    return records


def write_fasta(path: PathLike, records: Iterable[Record]) -> None:
    """One line a sequence."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as out:
        for record in records:
            out.write(f">{record.id} {record.description}".rstrip() + f"\n{record.sequence}\n")


Sequences = PathLike | Mapping[str, str] | Iterable[str]


def as_records(sequences: Sequences) -> list[Record]:
    """The records of a FASTA file, of a mapping from id to sequence, or of sequences numbered from 1."""
    if isinstance(sequences, str | os.PathLike):
        return read_fasta(sequences)
    named = sequences.items() if isinstance(sequences, Mapping) else enumerate(sequences, 1)
    return [Record(str(name), clean(str(sequence))) for name, sequence in named]


def as_usable_records(sequences: Sequences) -> list[Record]:
    """As `as_records`, for outputs that have no way to mark a record as skipped."""
    records = as_records(sequences)
    source = f"{sequences}: " if isinstance(sequences, str | os.PathLike) else ""
    for record in records:
        if problem := record.problem:
            raise FoldJaxError(f"{source}record {record.id}: {problem}")
    return records
