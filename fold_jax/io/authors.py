"""The FoldHSphere authors' layout: a list of `name length family fold`, and a `NAME.npy` for each name."""

import re
from collections.abc import Iterator

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.fasta import STAND_IN, Record, write_fasta
from fold_jax.io.files import PathLike, protect_inputs
from fold_jax.io.folders import Folder
from fold_jax.io.numbers import require_finite
from fold_jax.io.tables import read_rows

WIDTH = 45
_FAMILY = re.compile(r"[^._]+([._]\d+){3}")
_STAND_INS = "ACDEFGHIKLMNPQRSTVWYX"


def read_array(path: PathLike) -> np.ndarray:
    """A [length, 45], as it is."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # which never unpickles, nor trusts the header's size
    except (OSError, ValueError) as error:
        raise FoldJaxError(f"{path}: not a whole .npy file of numbers: {error}".splitlines()[0]) from None
    if array.ndim != 2 or array.shape[1] != WIDTH or array.dtype.kind not in "biuf":
        raise FoldJaxError(f"{path}: holds {array.dtype} of shape {array.shape}, not numbers of shape (L, {WIDTH})")
    values = np.array(array, np.float64)
    require_finite(path, values, "row", range(1, len(values) + 1))
    return values


def stand_in_sequence(array: np.ndarray) -> str | None:
    """The sequence up to a renaming of its letters, if the first 20 columns are one-hot. A row of zeros is X."""
    hot = array[:, :20]
    if not ((hot == 0) | (hot == 1)).all() or (hot.sum(1) > 1).any():
        return None
    return "".join(_STAND_INS[column] for column in np.where(hot.any(1), hot.argmax(1), -1))


def _records(listing: PathLike, folder: Folder) -> Iterator[Record]:
    started = False
    for number, cells in read_rows(listing):
        if not started and not any(map(_FAMILY.fullmatch, cells)):
            continue  # a title or a header
        started = True
        if len(cells) < 4 or not cells[1].isdecimal():
            raise FoldJaxError(f"{listing}: line {number}: expected `name length family fold`")
        name, length, family, fold, *_ = cells
        if not _FAMILY.fullmatch(family) or re.split("[._]", family)[:2] != re.split("[._]", fold):
            raise FoldJaxError(f"{listing}: line {number}: {family} is not a family of fold {fold}")
        _, path = folder.find(name, ["npy"])
        if (sequence := stand_in_sequence(read_array(path))) is None:
            raise FoldJaxError(f"{path}: its first 20 columns are not one-hot, so it needs a FASTA file of its own")
        if len(sequence) != int(length):
            raise FoldJaxError(f"{path}: has {len(sequence)} rows, but line {number} of {listing} says {length}")
        yield Record(name, sequence, f"{family} {STAND_IN}")
    if not started:
        raise FoldJaxError(f"{listing}: holds no rows of `name length family fold`")


def list_to_fasta(listing: PathLike, arrays: PathLike, out: PathLike) -> None:
    """Writes a list as labelled FASTA, which every verb takes. `arrays` is the folder of its `.npy` files.

    The arrays do not say which column is which amino acid, so the letters tell domains apart and no more.
    """
    protect_inputs([out], [listing])
    write_fasta(out, _records(listing, Folder(arrays)))
