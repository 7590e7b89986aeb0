"""Which pairs a forest learns from. Under 1% of pairs are of one fold, and nearly all the rest are easily told."""

from collections.abc import Callable

import numpy as np

NEAREST = 15  # a query's templates that are all taken; the one at rank r beyond them is taken with chance NEAREST / r
_GUIDING = 256  # queries that choose the guide


def same_fold(folds: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """What the forest predicts, for [pair, 2] positions."""
    return folds[pairs[:, 0]] == folds[pairs[:, 1]]


def _correlation(values: np.ndarray, same: np.ndarray) -> float:
    """Pearson's but for a factor that all columns share, and 0 where it is not defined."""
    if same.all() or not same.any() or not (spread := values.std(dtype=float)):
        return 0
    return float((values[same].mean(dtype=float) - values[~same].mean(dtype=float)) / spread)


def sample_pairs(guides: Callable[[np.ndarray], np.ndarray], allowed: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """[pair, 2] positions from those `allowed`, a [query, template] mask, by their rank in one column of `guides`.

    That column is the one that correlates best with being of one fold. A pair's own label has no say in whether it
    is taken, so the odds that the forest learns are those of the whole set.
    """

    def scored(query: int) -> tuple[np.ndarray, np.ndarray]:
        templates = np.flatnonzero(allowed[query])
        pairs = np.stack([np.full(len(templates), query), templates], axis=1)[templates != query]
        known = ~np.isnan(values := guides(pairs)).any(axis=1)
        return pairs[known], values[known]

    random, queries = np.random.default_rng(0), np.arange(len(allowed))
    pairs, values = map(np.concatenate, zip(*map(scored, random.permutation(queries)[:_GUIDING]), strict=True))
    correlations = np.array([_correlation(column, same_fold(folds, pairs)) for column in values.T])
    guide, taken = np.abs(correlations).argmax(), []
    for pairs, values in map(scored, queries):
        ranked = np.lexsort([random.random(len(pairs)), -np.sign(correlations[guide]) * values[:, guide]])
        taken.append(pairs[ranked[random.random(len(pairs)) * np.arange(1, len(pairs) + 1) < NEAREST]])
    return np.concatenate(taken)
