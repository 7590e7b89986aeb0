"""FASTA files of protein sequences."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, read_lines, text_output

MAX_LENGTH = 40_000
STAND_IN = "stand-in letters, for source=arrays only"  # ends the header of a sequence that is known up to a renaming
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
        if _is_nucleic(self.sequence):
            return _NUCLEIC
        if len(self.sequence) > MAX_LENGTH:
            return f"{len(self.sequence):,} residues, over the limit of {MAX_LENGTH:,}"
        if odd := re.search("[^A-Z]", self.sequence):
            return f"{odd[0]!r} at position {odd.start() + 1} is not an amino acid"
        return None


def _is_nucleic(sequence: str) -> bool:
    """All four bases and little else. Silks and other repeats of A, G and T lack the C."""
    a, c, g, t, u, n = map(sequence.count, "ACGTUN")
    return len(sequence) >= 20 and min(a, c, g, t + u) > 0 and a + c + g + t + u + n >= 0.95 * len(sequence)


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


def _checked(path: PathLike) -> Iterator[Record]:
    present, protein = False, False
    for record in _parse(path):
        present, protein = True, protein or not _is_nucleic(record.sequence)
        yield record
    if not present:
        raise FoldJaxError(f"{path}: holds no FASTA records")
    if not protein:
        raise FoldJaxError(f"{path}: {_NUCLEIC}; translate it first")


def read_fasta(path: PathLike) -> list[Record]:
    """Every record of the file, in order, those with a `problem` too."""
    return list(_checked(path))


def write_fasta(path: PathLike, records: Iterable[Record]) -> None:
    """One line a sequence."""
    with text_output(path) as out:
        for record in records:
            out.write(f">{record.id} {record.description}".rstrip() + f"\n{record.sequence}\n")


Sequences = PathLike | Mapping[str, str] | Iterable[str]


def records_of(sequences: Sequences) -> Iterator[Record]:
    """Streams the records of a FASTA file, of a mapping from id to sequence, or of sequences numbered from 1."""
    if isinstance(sequences, str | os.PathLike):
        return _checked(sequences)
    named = sequences.items() if isinstance(sequences, Mapping) else enumerate(sequences, 1)
    return (Record(str(name), clean(str(sequence))) for name, sequence in named)


def usable_records(sequences: Sequences) -> Iterator[Record]:
    """As `records_of`, for outputs that have no way to mark a record as skipped."""
    source = f"{sequences}: " if isinstance(sequences, str | os.PathLike) else ""
    for record in records_of(sequences):
        if problem := record.problem:
            raise FoldJaxError(f"{source}record {record.id}: {problem}")
        yield record
