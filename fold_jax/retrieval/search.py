"""Exact cosine search, in blocks, so that memory does not grow with the library."""

from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax import batching
from fold_jax.numerics import product, unit

_QUERIES, _TEMPLATES = 1024, 4096  # a block


class Vectors(Protocol):
    """[template, dim], in memory or on disk."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


@jax.jit
def _improve(best: tuple, queries: tuple, templates: tuple, start: int, count: int) -> tuple:
    """Merges a block of `count` templates into the best (scores, positions) so far. Ties keep the earlier."""
    (vectors, groups), (targets, target_groups) = queries, templates
    scores = product("qd,td->qt", vectors, unit(targets.astype(jnp.float32)), "float32")
    allowed = (jnp.arange(len(targets)) < count) & (groups[:, None] != target_groups)
    top_k = best[0].shape[1]
    scores, positions = jax.lax.top_k(jnp.where(allowed, scores, -jnp.inf), min(top_k, len(targets)))
    scores, chosen = jax.lax.top_k(jnp.concatenate([best[0], scores], axis=1), top_k)
    return scores, jnp.take_along_axis(jnp.concatenate([best[1], start + positions], axis=1), chosen, axis=1)


def _fill(array: np.ndarray, rows: int) -> np.ndarray:
    return array if len(array) == rows else np.pad(array, [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1))


def nearest(
    queries: np.ndarray, templates: Vectors, top_k: int, apart: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The cosines and positions of each unit query's best templates, best first, as [query, rank].

    `apart` gives a number for each query and each template; a template with the query's number is left
    out. Where too few templates remain, the scores are -inf.
    """
    top_k = min(top_k, len(templates))
    groups, template_groups = apart or (np.zeros(len(queries), np.int32), np.ones(len(templates), np.int32))
    rows = min(_QUERIES, batching.bucket_length(len(queries) or 1, per_octave=4))
    scores, positions = np.empty((len(queries), top_k), np.float32), np.empty((len(queries), top_k), np.int32)
    for first in range(0, len(queries), rows):
        some = slice(first, first + rows)
        block = jax.device_put((_fill(queries[some], rows), _fill(groups[some], rows)))
        best = np.full((rows, top_k), -np.inf, np.float32), np.zeros((rows, top_k), np.int32)
        for start in range(0, len(templates), _TEMPLATES):
            part = templates[start : start + _TEMPLATES], template_groups[start : start + _TEMPLATES]
            targets = tuple(_fill(array, _TEMPLATES) for array in part)
            # Waiting for the block before keeps the host from reading the whole library ahead of the device.
            best = _improve(jax.block_until_ready(best), block, targets, start, len(part[0]))
        scores[some], positions[some] = (np.asarray(found)[: len(queries) - first] for found in best)
    return scores, positions
