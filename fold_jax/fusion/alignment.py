"""Local alignment of many pairs at once, for any positions whose score is a dot product."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax import batching
from fold_jax.progress import progress_bar

_ROWS = 32  # of a pair's matrix that are held at once, so that memory grows with its side and not its area
_POSITIONS, _PER_OCTAVE, _SHORTEST = 2**14, 4, 16


@jax.jit
def _advance(state: tuple, rows: jax.Array, columns: jax.Array, opening: float, extension: float) -> tuple:
    """Gotoh's recurrence over some more rows. Each array is [column, pair], so that one step serves all the pairs."""

    def along(gap: jax.Array, score: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.maximum(gap - extension, score - opening), jnp.maximum(gap, score)

    def down(state: tuple, matches: jax.Array) -> tuple[tuple, None]:
        above, gap, best = state
        gap = jnp.maximum(above - opening, gap - extension)
        diagonal = jnp.pad(above[:-1], ((1, 0), (0, 0)))
        scores = jnp.maximum(jnp.maximum(diagonal + matches, 0), gap)
        return (jax.lax.scan(along, jnp.zeros_like(scores[0]), scores)[1], gap, jnp.maximum(best, scores)), None

    return jax.lax.scan(down, state, jnp.einsum("pic,pjc->ijp", rows, columns))[0]


def local_scores(
    left: Sequence[np.ndarray], right: Sequence[np.ndarray], pairs: np.ndarray, opening: float, extension: float
) -> np.ndarray:
    """Smith and Waterman's score for each row of `pairs`, which holds the numbers of two proteins.

    Position i of protein a scores `left[a][i] @ right[b][j]` with position j of b, which must be the same with a and b
    exchanged. A gap costs `opening` for its first position and `extension` for each other one.
    """
    lengths = np.array(list(map(len, left)))
    widened = (0, 0), (0, -left[0].shape[1] % 8)  # so that tracks of about one width share their compiled programs
    left, right = ([np.pad(track, widened) for track in side] for side in (left, right))
    # The longer of a pair goes by in rows, so only the shorter one's bucket decides what is compiled.
    pairs = np.take_along_axis(pairs, np.argsort(-lengths[pairs], axis=1), axis=1)
    order = np.argsort(-lengths[pairs[:, 0]])
    bucket = functools.partial(batching.bucket_length, per_octave=_PER_OCTAVE, least=_SHORTEST)
    buckets = np.array(list(map(bucket, lengths.tolist())))[pairs[order, 1]]
    scores = np.empty(len(pairs), np.float32)
    # An accelerator would wait on a launch for each of the recurrence's small steps.
    with jax.default_device(jax.local_devices(backend="cpu")[0]), progress_bar("Aligning", len(pairs), "pairs") as bar:
        for batch in batching.batches_by_size(buckets.tolist(), _POSITIONS, _PER_OCTAVE, full=True):
            longer, shorter = pairs[order[batch.indices]].T
            # Padding scores 0, which cannot better an alignment.
            rows = batching.pad([(left[i],) for i in longer], batch.rows, -(-lengths[longer[0]] // _ROWS) * _ROWS)[0]
            columns = jnp.asarray(batching.pad([(right[i],) for i in shorter], batch.rows, batch.length)[0])
            state = (np.zeros((batch.length, batch.rows), np.float32),) * 3
            for start in range(0, rows.shape[1], _ROWS):
                state = _advance(state, rows[:, start : start + _ROWS], columns, float(opening), float(extension))
            scores[order[batch.indices]] = np.asarray(state[2]).max(axis=0)[: len(longer)]
            bar.update(len(longer))
    return scores
