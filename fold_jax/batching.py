"""Groups sequences of similar length into batches of few distinct shapes."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np


@dataclasses.dataclass(frozen=True)
class Batch:
    """Which sequences go together, and the `rows` x `length` that they are padded to."""

    indices: np.ndarray
    rows: int
    length: int


def bucket_length(length: int, per_octave: int) -> int:
    """Rounds up to one of `per_octave` (a power of two) sizes between one power of two and the next."""
    step = max(8, 2 ** (length.bit_length() - 1) // per_octave)
    return math.ceil(length / step) * step


def batches_by_size(lengths: Sequence[int], positions: int, per_octave: int) -> Iterator[Batch]:
    """Batches of about `positions` padded positions, longest first.

    A bucket's last batch is filled with shorter sequences, so only the very last has empty rows.
    """
    order = np.argsort(np.negative(lengths), kind="stable")
    while order.size:
        length = bucket_length(int(lengths[order[0]]), per_octave)
        rows = min(max(1, positions // length), 2 ** (order.size - 1).bit_length())
        yield Batch(order[:rows], rows, length)
        order = order[rows:]


def chunks_by_size(lengths: Sequence[int], residues: int) -> Iterator[np.ndarray]:
    """Indices in runs of about `residues` residues, longest first: the unit that is held in memory."""
    order = np.argsort(np.negative(lengths), kind="stable")
    starts = np.cumsum(np.take(lengths, order)) - np.take(lengths, order)
    if order.size:
        yield from np.split(order, np.flatnonzero(np.diff(starts // residues)) + 1)


def pad(arrays: Sequence[np.ndarray], rows: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Stacks [length, ...] arrays into a zero-padded [rows, length, ...], and gives each row's length."""
    padded = np.zeros((rows, length, *arrays[0].shape[1:]), arrays[0].dtype)
    lengths = np.zeros(rows, np.int32)
    for row, array in enumerate(arrays):
        padded[row, : len(array)] = array
        lengths[row] = len(array)
    return padded, lengths
