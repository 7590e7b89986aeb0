"""Groups sequences of similar length into batches of few distinct shapes."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

# One sequence's features: a [length, channel] array for each part, such as a layer of ESM-2.
Features = tuple[np.ndarray, ...]
CHUNK_RESIDUES = 50_000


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


def chunks_by_size(lengths: Sequence[int], residues: int = CHUNK_RESIDUES) -> Iterator[np.ndarray]:
    """Indices in runs of about `residues` residues, longest first: the unit that is held in memory."""
    order = np.argsort(np.negative(lengths), kind="stable")
    starts = np.cumsum(np.take(lengths, order)) - np.take(lengths, order)
    if order.size:
        yield from np.split(order, np.flatnonzero(np.diff(starts // residues)) + 1)


def pad(items: Sequence[Features], rows: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """A zero-padded [rows, length, channel] with each item's parts side by side, and each row's length."""
    edges = np.cumsum([0, *(part.shape[1] for part in items[0])])
    padded = _aligned_empty((rows, length, edges[-1]), items[0][0].dtype)
    lengths = np.zeros(rows, np.int32)
    for row, parts in enumerate(items):
        lengths[row] = len(parts[0])
        for part, start, stop in zip(parts, edges, edges[1:], strict=False):
            padded[row, : len(part), start:stop] = part
    for row in range(rows):
        padded[row, lengths[row] :] = 0
    return padded, lengths


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """XLA:CPU uses an array in place if it starts on a 64-byte boundary, and copies it otherwise."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
