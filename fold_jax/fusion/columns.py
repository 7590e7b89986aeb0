"""Named numbers for any pair of a set's proteins: what the forest is fitted on and applied to."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from fold_jax.io.tables import PairTable

_PAIRS = 4096  # whose vectors are gathered at once


class Columns(NamedTuple):
    """`of` takes [pair, 2] positions of query and template, and gives [pair, column]: NaN for an unknown pair."""

    names: list[str]
    of: Callable[[np.ndarray], np.ndarray]


def joined(parts: Iterable[Columns]) -> Columns:
    """Side by side."""
    parts = list(parts)
    names = [name for part in parts for name in part.names]
    return Columns(names, lambda pairs: np.concatenate([part.of(pairs) for part in parts], axis=1, dtype=np.float32))


def products(vectors: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The dot product of each pair's rows of [protein, dim]."""
    blocks = np.array_split(pairs, 1 + len(pairs) // _PAIRS)
    return np.concatenate([np.vecdot(vectors[block[:, 0]], vectors[block[:, 1]]) for block in blocks])


def units(vectors: np.ndarray) -> np.ndarray:
    """Of length 1 along the last axis. A zero vector stays zero."""
    vectors = vectors.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def cosines(views: Mapping[str, np.ndarray]) -> Columns:
    """A column for each named [protein, dim] embedding."""
    scaled = list(map(units, views.values()))
    return Columns(list(views), lambda pairs: np.stack([products(view, pairs) for view in scaled], axis=1))


def from_table(table: PairTable) -> Columns:
    """The user's own scores, within the range that a tree can split."""
    return Columns(table.names, lambda pairs: table.scores_of(pairs).clip(-1e30, 1e30).astype(np.float32))


def every_pair(columns: Columns, count: int) -> np.ndarray:
    """[query, template, column] for a whole set."""
    return columns.of(np.indices((count, count)).reshape(2, -1).T).reshape(count, count, -1)
