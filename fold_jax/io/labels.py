"""Structural labels: `class.fold.superfamily.family`, as the second word of a FASTA header or in a table."""

import csv
import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.fasta import STAND_IN, Record, usable_records
from fold_jax.io.files import PathLike, read_lines

DEPTH = {"fold": 2, "superfamily": 3, "family": 4}
_CODE = re.compile(r"([a-zA-Z]|\d+)([._]\d+){1,3}")
_CATH = re.compile(r"\d\.\d{2,3}(\.\d+)+")  # its architectures are numbered from 10
_HEADINGS = ("label", "sccs")


@dataclasses.dataclass(frozen=True)
class Domain:
    """A labelled sequence."""

    id: str
    sequence: str
    label: str
    stand_in: bool = dataclasses.field(default=False, compare=False)

    @classmethod
    def of(cls, record: Record, label: str = "") -> "Domain":
        """The record under a label."""
        return cls(record.id, record.sequence, label, record.description.endswith(STAND_IN))

    @property
    def record(self) -> Record:
        """As it is written to FASTA."""
        return Record(self.id, self.sequence, self.label + f" {STAND_IN}" * self.stand_in)


def ancestor(label: str, level: str) -> str:
    """The label's fold, superfamily or family: `a.1` is the fold of `a.1.1.2`."""
    return ".".join(label.split(".")[: DEPTH[level]])


def group_numbers(labels: Sequence[str], level: str) -> np.ndarray:
    """Numbers from 0 that are equal where labels agree at `level`."""
    return np.unique([ancestor(label, level) for label in labels], return_inverse=True)[1]


def fold_depth_of(labels: Sequence[str], given: int | None = None) -> int:
    """How many levels of a label name its fold: as `given`, else 3 in CATH, 2 in SCOP, or 0 for the whole label."""
    if given is not None:
        if given < 0:
            raise FoldJaxError(f"fold_depth must be at least 0, not {given}")
        return given
    return 3 if all(map(_CATH.fullmatch, labels)) else DEPTH["fold"] if all(map(_CODE.fullmatch, labels)) else 0


def fold_and_superfamily(label: str, fold_depth: int) -> tuple[str, str]:
    """The superfamily is the level below the fold, and empty if the label has none."""
    levels = label.split(".")
    if not 0 < fold_depth < len(levels):
        return label, ""
    return ".".join(levels[:fold_depth]), ".".join(levels[: fold_depth + 1])


def folds_of(labels: Sequence[str], fold_depth: int | None = None) -> list[str]:
    """Each label's fold."""
    depth = fold_depth_of(labels, fold_depth)
    return [fold_and_superfamily(label, depth)[0] for label in labels]


def _as_code(word: str) -> str:
    """A code as SCOPe writes it, or any other word as it is."""
    return word.lower().replace("_", ".") if _CODE.fullmatch(word) else word


def read_domains(path: PathLike, hierarchy: bool = True) -> list[Domain]:
    """Reads `>id a.1.1.2 ...` or LINDAHL's `>id 4_2_1_3`. Without `hierarchy`, any word is a label."""
    domains = []
    for record in usable_records(path):
        word = next(iter(record.description.split()), "")
        label = _as_code(word)
        if not label or (hierarchy and not (_CODE.fullmatch(label) and label.count(".") == 3)):
            found = repr(word) if word else "nothing"
            raise FoldJaxError(f"{path}: record {record.id}: needs a label like a.1.1.2 after its id, but has {found}")
        domains.append(Domain.of(record, label))
    return domains


def _label_rows(table: PathLike, ids: set[str]) -> list[tuple[int, list[str]]]:
    """Numbered rows, split at the separator that finds the most of the ids."""
    lines = list(read_lines(table, strip="\n "))

    def split(separator: str) -> list[tuple[int, list[str]]]:
        rows = ((n, next(csv.reader([line], delimiter=separator, skipinitialspace=True))) for n, line in lines)
        return [(number, [cell.strip() for cell in cells]) for number, cells in rows]

    try:
        return max(map(split, "\t,; "), key=lambda rows: sum(not ids.isdisjoint(cells) for _, cells in rows))
    except csv.Error as error:
        raise FoldJaxError(f"{table}: not a TSV or CSV table: {error}") from error


def read_labelled(path: PathLike, table: PathLike | None = None) -> list[Domain]:
    """Labels of any kind, from the headers or a table of id and label. A wider table heads one column `label`."""
    if not table:
        return read_domains(path, hierarchy=False)
    records = list(usable_records(path))
    ids, column = {record.id for record in records}, None
    labels: dict[str, str] = {}
    for number, cells in _label_rows(table, ids):
        name = next((cell for cell in cells if cell in ids), None)
        if name is None:  # a title, the header, or a domain that is not in the FASTA file
            headings = [i for i, cell in enumerate(cells) if cell.lower() in _HEADINGS]
            column = headings[0] if headings and column is None and sum(map(bool, cells)) > 1 else column
            continue
        cells = [cell for cell in (cells if column is None else [name, *cells[column : column + 1]]) if cell]
        cells.remove(name)
        if len(cells) > 1:
            raise FoldJaxError(f"{table}: line {number}: more cells than id and label, and no column is headed `label`")
        if cells and labels.setdefault(name, _as_code(cells[0])) != _as_code(cells[0]):
            raise FoldJaxError(f"{table}: line {number}: a second label for {name}")
    for record in records:
        if record.id not in labels:
            raise FoldJaxError(f"{table}: no label for record {record.id} of {path}")
    return [Domain.of(record, labels[record.id]) for record in records]
