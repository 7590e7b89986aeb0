"""Exact search, in blocks, so that memory does not grow with the library."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax import batching
from fold_jax.numerics import product, unit
from fold_jax.retrieval.sketch import likeness_bonus

QUERY_BLOCK, _TEMPLATES, _RUN = 1024, 16384, 32


class Points(NamedTuple):
    """Queries or templates, as arrays with a row for each, in memory or on disk.

    Their score is the cosine of the `vectors`, plus `likeness_bonus` if both have `sketches`. If both have
    `groups`, as [row, grouping], a template that shares one with the query is left out. So is one that is `hidden`.
    """

    vectors: Any
    sketches: Any = None
    groups: Any = None
    hidden: Any = None

    def grouped(self, numbers: np.ndarray) -> "Points":
        """With one more grouping."""
        return self._replace(groups=np.column_stack([numbers] if self.groups is None else [self.groups, numbers]))

    def rows(self, positions: np.ndarray) -> np.ndarray:
        """The vectors at one or more `positions`."""
        return np.concatenate([self.vectors[position : position + 1] for position in positions.tolist()])

    def block(self, start: int, rows: int) -> "Points":
        """`rows` points from `start`, the last ones zeros if there are too few."""
        return Points(*(None if array is None else _fill(array[start : start + rows], rows) for array in self))


def _fill(array: np.ndarray, rows: int) -> np.ndarray:
    return array if len(array) == rows else np.pad(array, [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1))


def _top_k(scores: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """Equals `lax.top_k`, which is slow on long rows. The best lie in the runs that have the highest maxima."""
    runs = scores.reshape(len(scores), -1, _RUN)
    chosen = jnp.sort(jax.lax.top_k(runs.max(-1), min(count, runs.shape[1]))[1])
    best, places = jax.lax.top_k(jax.vmap(lambda row, some: row[some].ravel())(runs, chosen), count)
    return best, jnp.take_along_axis(chosen, places // _RUN, axis=1) * _RUN + places % _RUN


@jax.jit
def _improve(best: tuple, queries: Points, templates: Points, start: int, stop: int) -> tuple:
    """Merges the templates from `start` into the best (scores, positions) so far. Ties keep the earlier."""
    scores = product("qd,td->qt", unit(queries.vectors * 1.0), unit(templates.vectors * 1.0), "float32")  # from int8
    allowed = start + jnp.arange(scores.shape[1]) < stop
    if queries.sketches is not None and templates.sketches is not None:
        scores += likeness_bonus(queries.sketches, templates.sketches)
    if queries.groups is not None and templates.groups is not None:
        allowed &= (queries.groups[:, None] != templates.groups).all(-1)
    if templates.hidden is not None:
        allowed &= ~templates.hidden
    top_k = best[0].shape[1]
    scores, positions = _top_k(jnp.where(allowed, scores, -jnp.inf), min(top_k, scores.shape[1]))
    scores, chosen = jax.lax.top_k(jnp.concatenate([best[0], scores], axis=1), top_k)
    return scores, jnp.take_along_axis(jnp.concatenate([best[1], start + positions], axis=1), chosen, axis=1)


def nearest(queries: Points, templates: Points, top_k: int, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The scores and positions of each query's best templates, best first, as [query, rank].

    Where too few templates are left, the scores are -inf. `rows` queries are searched together.
    """
    asked, stored = len(queries.vectors), len(templates.vectors)
    top_k = min(top_k, stored)
    rows = rows or min(QUERY_BLOCK, batching.bucket_length(asked or 1, per_octave=4))
    size = min(_TEMPLATES, batching.bucket_length(stored, per_octave=1, least=8 * _RUN))
    scores, positions = np.empty((asked, top_k), np.float32), np.empty((asked, top_k), np.int32)
    for first in range(0, asked, rows):
        nothing = np.full((rows, top_k), -np.inf, np.float32), np.zeros((rows, top_k), np.int32)
        some, best = jax.device_put((queries.block(first, rows), nothing))
        for start in range(0, stored, size):
            block = templates.block(start, size)
            # Waiting for the block before keeps the host from reading the whole library ahead of the device.
            best = _improve(jax.block_until_ready(best), some, block, start, stored)
        scores[first:][:rows], positions[first:][:rows] = (np.asarray(found)[: asked - first] for found in best)
    return scores, positions
