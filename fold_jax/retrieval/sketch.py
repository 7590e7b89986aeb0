"""A 256-byte sketch of a sequence, which finds close homologues that embeddings miss.

ESM-2 sometimes recognises one member of a family and not another, and then embeds them far apart however
alike their sequences are. The sketch is the auto-cross covariance of eight properties
of the residues, at distances 1 to 16, in two bits a value. It needs no model and no alignment.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax.numerics import product, unit

# The leading eigenvectors of BLOSUM62's odds, 2 ** (score / 2), with rows and columns centred; in hundredths.
PROPERTIES = {
    "A": (5, -1, -8, 2, 3, -8, 9, 4),
    "C": (8, 96, 11, 3, -2, 6, -1, 1),
    "D": (6, -7, -9, 18, 16, 40, -22, -68),
    "E": (6, -7, -6, 14, 12, 19, -25, -1),
    "F": (2, -5, -1, -44, -6, -2, 4, -21),
    "G": (5, -5, -9, 9, 12, 12, 86, 6),
    "H": (7, -16, 92, 20, -4, -16, 2, -6),
    "I": (5, -2, -9, -13, 3, -36, -2, -16),
    "K": (5, -6, -7, 10, 10, 6, -19, 40),
    "L": (5, -2, -9, -11, 4, -32, -3, -8),
    "M": (5, -3, -10, -10, 5, -35, -7, -3),
    "N": (6, -8, -1, 17, 21, 27, 12, -1),
    "P": (6, -7, -17, 31, -90, 4, 1, -2),
    "Q": (5, -7, -5, 9, 10, 9, -23, 24),
    "R": (5, -6, -4, 8, 11, 2, -15, 44),
    "S": (5, -4, -7, 7, 8, 4, 6, 3),
    "T": (5, -3, -9, 3, 6, -8, 1, 0),
    "V": (5, -2, -10, -10, 3, -33, -1, -12),
    "W": (-97, 3, 1, 5, 0, -1, -1, 0),
    "Y": (1, -8, 17, -70, -21, 44, -2, 14),
}
_TABLE = np.zeros((256, 8))
_TABLE[list(map(ord, PROPERTIES))] = list(PROPERTIES.values())
_DISTANCES = 16
_VALUES = _DISTANCES * 8 * 8
_SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)
# In standard deviations of unrelated pairs: where likeness starts to count, and the cosine that each is worth.
_THRESHOLD, _SLOPE = 2.5, 0.15


def sketch(sequences: Sequence[str]) -> np.ndarray:
    """[sequence, 256] bytes."""
    sketches = np.empty((len(sequences), _VALUES // 4), np.uint8)
    for row, sequence in enumerate(sequences):
        residues = _TABLE[np.frombuffer(sequence.encode(), np.uint8)]
        residues = residues - residues.mean(0)
        values = np.ravel([residues[distance:].T @ residues[:-distance] for distance in range(1, _DISTANCES + 1)])
        levels = np.clip(np.floor(values / (np.sqrt(np.mean(values**2)) + 1e-6)), -2, 1) + 2
        sketches[row] = (levels.astype(np.uint8).reshape(-1, 4) << _SHIFTS).sum(1)
    return sketches


def likeness_bonus(queries: jax.Array, templates: jax.Array) -> jax.Array:
    """What to add to each [query, template] cosine: nothing, unless the sketches are closer than chance."""

    def unpack(sketches: jax.Array) -> jax.Array:
        values = ((sketches[..., None] >> _SHIFTS) & 3).reshape(len(sketches), -1).astype(jnp.float32)
        return unit(values - values.mean(-1, keepdims=True))

    deviations = product("qv,tv->qt", unpack(queries), unpack(templates), "float32") * _VALUES**0.5
    return _SLOPE * jnp.maximum(deviations - _THRESHOLD, 0)
