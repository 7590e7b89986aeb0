"""Groups sequences of similar length into batches of few distinct shapes."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

# One sequence's features: a [length, channel] array for each part, such as a layer of ESM-2.
Features = tuple[np.ndarray, ...]


@dataclasses.dataclass(frozen=True)
class Batch:
    """Which sequences go together, and the `rows` x `length` that they are padded to."""

    indices: np.ndarray
    rows: int
    length: int


@dataclasses.dataclass(frozen=True)
class Pack(Batch):
    """Sequences that lie end to end in `size` positions. They would fit `rows` x `length`, unless that is 0."""

    size: int


def bucket_length(length: int, per_octave: int, least: int = 8) -> int:
    """Rounds up to one of `per_octave` (a power of two) sizes between one power of two and the next."""
    step = max(least, 2 ** (length.bit_length() - 1) // per_octave)
    return math.ceil(length / step) * step


def batches_by_size(lengths: Sequence[int], positions: int, per_octave: int, full: bool = False) -> Iterator[Batch]:
    """Batches of at most `positions` padded positions, longest first. If `full`, each is padded to that many.

    A sequence is always padded to its own bucket's length, so its sums are rounded alike in any company.
    """
    order = np.argsort(np.negative(lengths), kind="stable")
    for length, bucket in itertools.groupby(order, lambda index: bucket_length(int(lengths[index]), per_octave)):
        members, most = np.array(list(bucket)), max(1, positions // length)
        for start in range(0, len(members), most):
            indices = members[start : start + most]
            yield Batch(indices, most if full else min(most, bucket_length(len(indices), 2, least=1)), length)


def packs(lengths: Sequence[int], positions: int, per_octave: int | None) -> Iterator[Pack]:
    """Packs of at most `positions`, or of one sequence, longest first.

    With `per_octave`, each holds one bucket's sequences and is of the full size. Without, sizes go in steps of 64.
    """
    order = np.argsort(np.negative(lengths), kind="stable")
    buckets = itertools.groupby(order, lambda i: bucket_length(int(lengths[i]), per_octave, 32) if per_octave else 0)
    for length, bucket in buckets:
        rows = max(1, positions * (per_octave + 1) // (per_octave * length)) if per_octave else 64
        members = np.array(list(bucket))
        while len(members):
            ends = np.cumsum([lengths[index] for index in members[:rows]])
            count = max(1, int(np.searchsorted(ends, positions, "right")))
            size = max(positions, length) if per_octave else 64 * math.ceil(ends[count - 1] / 64)
            yield Pack(members[:count], rows, length, size)
            members = members[count:]


def mixed_batches(lengths: Sequence[int], positions: int, multiple: int) -> Iterator[Batch]:
    """As `batches_by_size`, but a batch is filled up with shorter sequences, to a `multiple` of rows if it can be."""
    order = np.argsort(np.negative(lengths), kind="stable")
    while len(order):
        length = bucket_length(int(lengths[order[0]]), 2)
        most = max(1, positions // length)
        most = most // multiple * multiple or most
        indices, order = order[:most], order[most:]
        yield Batch(indices, min(most, bucket_length(len(indices), 2, least=1)), length)


def chunks_by_size[Item](items: Iterable[Item], length: Callable[[Item], int], residues: int) -> Iterator[list[Item]]:
    """Runs of items that are just over `residues` long together: the unit that is held in memory and saved."""
    chunk, total = [], 0
    for item in items:
        chunk.append(item)
        total += length(item)
        if total >= residues:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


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
