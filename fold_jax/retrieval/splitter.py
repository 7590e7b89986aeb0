"""Splits a chain into domains: a small network scores every segment, and dynamic programming picks the best set."""

import itertools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from fold_jax import batching
from fold_jax.numerics import product
from fold_jax.retrieval.segments import STRIDE, Templates, describe

_LINKER = 4  # positions; a shorter stretch between domains, or at an end, is shared out among its neighbours
_UNKNOWN = 10  # positions; a stretch this long that fits no template may be a fold that nobody has seen
_NOBODY = np.zeros(0, int)


def segment_scores(weights: Mapping[str, Any], descriptors: Any) -> Any:
    """A score for being a domain at all, plus one for each position. A position in no domain scores 0."""
    inputs = (descriptors - weights["center"]) * weights["scale"]
    hidden = inputs @ weights["hidden"] + weights["hidden_bias"]
    outputs = (hidden * (hidden > 0)) @ weights["output"]
    return outputs[..., 0] + outputs[..., 1] * inputs[..., 0] + inputs @ weights["direct"]


def best_segments(scores: np.ndarray) -> list[tuple[int, int]]:
    """The (start, stop) segments that do not overlap and have the highest sum of [start, size - 1] scores."""
    count, longest = scores.shape
    best, sizes = np.zeros(count + longest + 1), np.zeros(count, int)
    for start in reversed(range(count)):
        choices = np.r_[best[start + 1], scores[start] + best[start + 1 :][:longest]]
        best[start], sizes[start] = choices.max(), choices.argmax()
    segments, start = [], 0
    while start < count:
        if sizes[start]:
            segments.append((start, start + int(sizes[start])))
        start += int(sizes[start]) or 1
    return segments


def cover(segments: list[tuple[int, int]], count: int) -> list[tuple[int, int]]:
    """Closes short gaps, and makes segments of long ones. A chain with no segment is one."""
    edges = [0, *itertools.chain(*segments), count]
    unknown = [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if stop - start >= _UNKNOWN]
    for gap in range(0, len(edges), 2):
        start, stop = edges[gap : gap + 2]
        if stop - start < _LINKER:
            edges[gap] = edges[gap + 1] = 0 if gap == 0 else count if stop == count else (start + stop) // 2
    return sorted([*zip(edges[1:-1:2], edges[2::2], strict=True), *unknown]) or [(0, count)]


@jax.jit
def _project(features: jax.Array, center: jax.Array, kernel: jax.Array) -> jax.Array:
    return product("pc,cd->pd", features - center, kernel, "float32")


class Describer:
    """Gives `describe`'s result for a chain, from its features, the model's shortcut and a probe."""

    def __init__(self, shortcut: Mapping[str, np.ndarray], probe: np.ndarray, templates: Templates) -> None:
        self._weights = jax.device_put((shortcut["center"], np.hstack([shortcut["kernel"], probe])))
        self._templates, self._dim = templates, shortcut["kernel"].shape[1]

    def __call__(self, features: batching.Features, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tiles = ([tuple(part[first:][:32] for part in features)] for first in range(0, len(features[0]), 32))
        outputs = [_project(batching.pad(tile, 1, 32)[0][0], *self._weights) for tile in tiles]  # all of one shape
        projected, probed = np.hsplit(np.concatenate(jax.device_get(outputs))[: len(features[0])], [self._dim])
        return describe(projected, probed, self._templates, hidden)


class Splitter:
    """A fitted splitter, with the model's shortcut and templates."""

    def __init__(
        self, weights: Mapping[str, np.ndarray], shortcut: Mapping[str, np.ndarray], templates: Templates
    ) -> None:
        self._weights, self._describe = weights, Describer(shortcut, weights["probe"], templates)

    def __call__(self, features: batching.Features, length: int, hidden: np.ndarray = _NOBODY) -> list[tuple[int, int]]:
        """The (start, stop) of each domain in residues from 0, in order. `hidden` reference domains are not used."""
        descriptors, possible = self._describe(features, hidden)
        scores = np.where(possible, segment_scores(self._weights, descriptors) + self._weights["bonus"], -np.inf)
        segments = cover(best_segments(scores), len(descriptors))
        return [(start * STRIDE, min(stop * STRIDE, length)) for start, stop in segments]
