"""What is known of every candidate segment of a chain, from the chain's one pass of ESM-2.

The shortcut is linear, so a segment's vector is a difference of two running sums, and so is its product with a
template. That scores all segments against all templates for a subtraction each.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax import batching
from fold_jax.numerics import product, unit

STRIDE = 8  # residues in a position
LONGEST, _SHORTEST = 128, 3  # positions in a domain
_BINS = 32  # of templates, by length
_LENGTH_COSTS = (0.0, 0.15, 0.5)  # cosine that a template loses for each factor of e in length
DESCRIPTORS = 7 + len(_LENGTH_COSTS)


class Templates(NamedTuple):
    """Unit vectors as [bin, template, dim], zeros where a bin is not full, and each bin's log lengths."""

    vectors: jax.Array
    numbers: np.ndarray  # each one's place in the reference, or -1
    shortest: np.ndarray
    longest: np.ndarray


def bin_templates(vectors: np.ndarray, lengths: np.ndarray) -> Templates:
    """From the shortcut's part of each reference vector, and the domain's length in residues."""
    bins = np.array_split(np.argsort(lengths, kind="stable"), min(_BINS, len(lengths)))
    numbers = np.array([np.pad(members, (0, len(bins[0]) - len(members)), constant_values=-1) for members in bins])
    ends = (np.log([lengths[members[end]] / STRIDE for members in bins], dtype=np.float32) for end in (0, -1))
    return Templates(_units(vectors[numbers] * (numbers >= 0)[..., None]), numbers, *ends)


@jax.jit
def _units(vectors: jax.Array) -> jax.Array:
    return unit(vectors.astype(jnp.float32))


@jax.jit
def _best_products(projected: jax.Array, vectors: jax.Array, shown: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each bin's best product with the sum of each segment, as [bin, start, size - 1], and that sum's length."""
    sums = jnp.pad(projected.cumsum(0), ((1, 0), (0, 0)))
    reach = min(len(projected), LONGEST)
    starts = jnp.arange(reach)[:, None]
    stops = jnp.minimum(starts + 1 + jnp.arange(reach), len(projected))

    def best(templates: tuple[jax.Array, jax.Array]) -> jax.Array:
        running = product("td,pd->tp", templates[0], sums, "float32") * templates[1][:, None]
        return (running[:, None, 1:] - running[:, :reach, None]).max(0)[starts, stops - 1]

    return jax.lax.map(best, (vectors, shown)), jnp.linalg.norm(sums[stops] - sums[starts], axis=-1)


def _template_matches(projected: np.ndarray, templates: Templates, hidden: np.ndarray) -> np.ndarray:
    """As [start, size - 1, ...]: the best cosine at each of the length costs, then the mean vector's length."""
    shown = np.isin(templates.numbers, hidden, invert=True).astype(np.float32)
    sizes = np.arange(1, min(len(projected), LONGEST) + 1, dtype=np.float32)
    misfit = np.maximum(templates.shortest[:, None] - np.log(sizes), np.log(sizes) - templates.longest[:, None])
    tiles = []
    for first in range(0, len(projected), LONGEST):
        tile = projected[first : first + 2 * LONGEST]
        padded = np.pad(tile, ((0, batching.bucket_length(max(len(tile), len(sizes)), 2) - len(tile)), (0, 0)))
        found = jax.device_get(_best_products(padded, templates.vectors, shown))
        products, norms = (array[..., : len(tile), : len(sizes)] for array in found)
        cosines = products / np.maximum(norms, 1e-12)
        best = [(cosines - cost * np.maximum(misfit, 0)[:, None]).max(0) for cost in _LENGTH_COSTS]
        tiles.append(np.stack([*best, norms / sizes], axis=-1))
    return np.concatenate(tiles)


def describe(
    projected: np.ndarray, probed: np.ndarray, templates: Templates, hidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Descriptors as [start, size - 1, descriptor], the first being the size, and which segments can be domains.

    `projected` is the shortcut of each position. `probed` has three columns: how much a position looks like the
    start of a domain, the end of one, and part of none. The `hidden` reference domains are left out.
    """
    count = len(projected)
    starts, sizes = np.indices((count, min(count, LONGEST)))
    sizes += 1
    stops = np.minimum(starts + sizes, count)
    boundary = np.r_[0, probed[1:, 0] + probed[:-1, 1], 0]
    outside = np.r_[0, probed[:, 2].cumsum()]
    first, last = starts == 0, stops == count
    columns = (
        sizes,
        np.log(sizes),
        1 * first + last,
        first & last,
        boundary[starts] + boundary[stops],
        outside[stops] - outside[starts],
    )
    descriptors = np.concatenate([np.stack(columns, -1), _template_matches(projected, templates, hidden)], -1)
    return descriptors.astype(np.float32), (starts + sizes <= count) & (sizes >= min(_SHORTEST, count))
