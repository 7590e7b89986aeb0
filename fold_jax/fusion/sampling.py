"""Which pairs a forest learns from. Under 1% of pairs are of one fold, and nearly all the rest are easily told."""

from collections.abc import Callable

import numpy as np

NEAREST = 15  # a query's templates that are all taken; the one at rank r beyond them is taken with chance NEAREST / r
_GUIDING = 256  # queries that choose the guide


def same_fold(folds: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """What the forest predicts, for [pair, 2] positions."""
    return folds[pairs[:, 0]] == folds[pairs[:, 1]]


def guide(values: np.ndarray, same: np.ndarray) -> np.ndarray:
    """For the column of [pair, column] that correlates best with `same`, the correlation's sign; 0 for the others."""
    if same.all() or not same.any():
        return np.zeros(values.shape[1], int)
    gaps = values[same].mean(axis=0, dtype=float) - values[~same].mean(axis=0, dtype=float)
    correlations = gaps / np.maximum(values.std(axis=0, dtype=float), 1e-30)  # but for a factor that all share
    return np.sign(correlations).astype(int) * (np.arange(len(gaps)) == np.abs(correlations).argmax())


def sample_pairs(columns: Callable[[np.ndarray], np.ndarray], allowed: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """[pair, 2] positions from those `allowed`, a [query, template] mask, by their rank in the `guide` of `columns`.

    A pair's own label has no say in whether it is taken, so the odds that the forest learns are not skewed by class.
    """

    def scored(query: int) -> tuple[np.ndarray, np.ndarray]:
        templates = np.flatnonzero(allowed[query])
        pairs = np.stack([np.full(len(templates), query), templates], axis=1)[templates != query]
        known = ~np.isnan(values := columns(pairs)).any(axis=1)
        return pairs[known], values[known]

    random, taken = np.random.default_rng(0), []
    pairs, values = map(np.concatenate, zip(*map(scored, random.permutation(len(allowed))[:_GUIDING]), strict=True))
    signs = guide(values, same_fold(folds, pairs))
    for pairs, values in map(scored, range(len(allowed))):
        ranked = np.lexsort([random.random(len(pairs)), -values @ signs])
        taken.append(pairs[ranked[random.random(len(pairs)) * np.arange(1, len(pairs) + 1) < NEAREST]])
    return np.concatenate(taken)
