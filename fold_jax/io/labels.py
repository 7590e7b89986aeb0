"""Structural labels: `class.fold.superfamily.family`, as the second word of a FASTA header."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.fasta import Record, as_usable_records
from fold_jax.io.files import PathLike

DEPTH = {"fold": 2, "superfamily": 3, "family": 4}
_CODE = re.compile(r"([a-zA-Z]|\d+)([._]\d+){1,3}")


@dataclasses.dataclass(frozen=True)
class Domain:
    """A labelled sequence."""

    id: str
    sequence: str
    label: str

    @property
    def record(self) -> Record:
        """As it is written to FASTA."""
        return Record(self.id, self.sequence, self.label)


def ancestor(label: str, level: str) -> str:
    """The label's fold, superfamily or family: `a.1` is the fold of `a.1.1.2`."""
    return ".".join(label.split(".")[: DEPTH[level]])


def group_numbers(labels: Sequence[str], level: str) -> np.ndarray:
    """Numbers from 0 that are equal where labels agree at `level`."""
    return np.unique([ancestor(label, level) for label in labels], return_inverse=True)[1]


def read_domains(path: PathLike, hierarchy: bool = True) -> list[Domain]:
    """Reads `>id a.1.1.2 ...` or LINDAHL's `>id 4_2_1_3`. Without `hierarchy`, any word is a label."""
    domains = []
    for record in as_usable_records(path):
        word = next(iter(record.description.split()), "")
        label = word.lower().replace("_", ".") if _CODE.fullmatch(word) else word
        if not label or (hierarchy and not (_CODE.fullmatch(label) and label.count(".") == 3)):
            found = repr(word) if word else "nothing"
            raise FoldJaxError(f"{path}: record {record.id}: needs a label like a.1.1.2 after its id, but has {found}")
        domains.append(Domain(record.id, record.sequence, label))
    return domains
