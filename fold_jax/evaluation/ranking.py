"""LINDAHL's top-k accuracy at three levels and its two halves, and Foldseek's sensitivity."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fold_jax.io.labels import group_numbers

Scores = Callable[[np.ndarray], np.ndarray]  # from some queries' positions to their [query, template] scores
# At each level, the closer relatives that are left out of the ranking.
_CLOSER = {"family": None, "superfamily": "family", "fold": "superfamily"}
_TOP = (1, 5)
_BOOTSTRAP_SAMPLES = 1000
_BLOCK = 2**22  # scores held at once


def cosine_scores(*views: np.ndarray) -> Scores:
    """The cosine (Equation 8) between [domain, dim] embeddings, averaged over the views."""
    units = np.concatenate([view / np.linalg.norm(view, axis=1, keepdims=True) for view in views], axis=1)
    units = units.astype(np.float64)
    # Rounded, so that equal vectors tie wherever the matrix product happens to put them.
    return lambda queries: (units[queries] @ units.T / len(views)).astype(np.float32)


def expected_hits(scores: np.ndarray, positive: np.ndarray, negative: np.ndarray, top: int) -> np.ndarray:
    """For each row, the chance that a positive is among the first `top` if ties are broken at random."""
    best = np.where(positive, scores, -np.inf).max(axis=1, keepdims=True)
    places = top - (negative & (scores > best)).sum(axis=1)
    tied_positive, tied_negative = ((kind & (scores == best)).sum(axis=1) for kind in (positive, negative))
    miss = np.ones(len(scores))
    for taken in range(top):
        left = np.maximum(tied_negative - taken, 0)
        miss *= np.where(taken < places, left / np.maximum(left + tied_positive, 1), 1)
    return 1 - miss


def level_pairs(labels: Sequence[str], level: str) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """From some queries' positions to which templates are their positives and their negatives at `level`."""
    groups = group_numbers(labels, level)
    closer = group_numbers(labels, name) if (name := _CLOSER[level]) else np.arange(len(labels))

    def pairs(queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        same = groups[queries, None] == groups
        return same & (closer[queries, None] != closer), ~same

    return pairs


def bootstrap_means(hits: np.ndarray, seed: int = 0) -> np.ndarray:
    """The mean of each of 1,000 resamplings of the queries."""
    random = np.random.default_rng(seed)
    return np.array([random.choice(hits, len(hits)).mean() for _ in range(_BOOTSTRAP_SAMPLES)])


def _blocks(queries: np.ndarray, templates: int) -> list[np.ndarray]:
    return np.array_split(queries, min(len(queries), 1 + len(queries) * templates // _BLOCK))


def three_levels(scores: Scores, labels: Sequence[str]) -> dict[str, dict]:
    """Top-1 and top-5 in percent with their standard errors, over the queries that have a positive."""
    pairs = {level: level_pairs(labels, level) for level in _CLOSER}
    hits: dict[tuple[str, int], list[np.ndarray]] = {(level, top): [] for level in pairs for top in _TOP}
    for queries in _blocks(np.arange(len(labels)), len(labels)):
        block = scores(queries)
        for level in pairs:
            positive, negative = pairs[level](queries)
            counted = positive.any(axis=1)
            for top in _TOP:
                hits[level, top].append(expected_hits(block[counted], positive[counted], negative[counted], top))
    results: dict[str, dict] = {level: {} for level in pairs}
    for (level, top), parts in hits.items():
        percent = 100 * np.concatenate(parts)
        results[level] |= {
            "queries": len(percent),
            f"top{top}": float(percent.mean()) if len(percent) else None,
            f"top{top}_error": float(bootstrap_means(percent).std()) if len(percent) else None,
        }
    return results


def sensitivities(scores: Scores, labels: Sequence[str], among: np.ndarray | None = None) -> dict[str, dict]:
    """The percent of a level's positives that score above every other fold, as Foldseek's benchmark counts it.

    Its queries have positives at all three levels, and it adds one to their number at the two farther levels.
    They are drawn from the positions `among`, or from all.
    """
    pairs, shares = [level_pairs(labels, level) for level in _CLOSER], []
    for queries in _blocks(np.arange(len(labels)) if among is None else among, len(labels)):
        positives, negatives = zip(*(of_level(queries) for of_level in pairs), strict=True)
        counts = np.stack([positive.sum(axis=1) for positive in positives], axis=1)
        if (counted := counts.all(axis=1)).any():
            block = scores(queries[counted])
            ahead = block > np.where(negatives[-1][counted], block, -np.inf).max(axis=1, keepdims=True)
            found = np.stack([(ahead & positive[counted]).sum(axis=1) for positive in positives], axis=1)
            shares.extend(100 * found / (counts[counted] + [0, 1, 1]))
    return sensitivity_figures(shares)


def sensitivity_figures(shares: Sequence) -> dict[str, dict]:
    """Each level's mean and standard error, from a percent at each level for each query."""
    return {
        level: {
            "sensitivity_queries": len(percent),
            "sensitivity": float(percent.mean()) if shares else None,
            "sensitivity_error": float(bootstrap_means(percent).std()) if shares else None,
        }
        for level, percent in zip(_CLOSER, np.reshape(shares, (-1, len(_CLOSER))).T, strict=True)
    }


def two_halves(scores: Scores, labels: Sequence[str], first: np.ndarray, second: np.ndarray) -> dict:
    """Top-1 fold accuracy of each half searched against the other, and the mean of the two."""
    folds = group_numbers(labels, "fold")
    percents = []
    for queries, templates in (first, second), (second, first):
        parts = []
        for block in _blocks(queries, len(labels)):
            same = folds[block, None] == folds[templates]
            parts.append(expected_hits(scores(block)[:, templates], same, ~same, 1) * same.any(axis=1))
        percents.append(100 * np.concatenate(parts))
    resampled = np.mean([bootstrap_means(percent, seed) for seed, percent in enumerate(percents)], axis=0)
    halves = [float(percent.mean()) for percent in percents]
    return {
        "queries": len(first) + len(second),
        "accuracy": sum(halves) / 2,
        "error": float(resampled.std()),
        "halves": halves,
    }


def all_protocols(scores: Scores, labels: Sequence[str], halves: Sequence[np.ndarray]) -> dict[str, Any]:
    """The three levels with their sensitivities, and `two_fold` if there are halves."""
    levels = three_levels(scores, labels)
    for level, figures in sensitivities(scores, labels).items():
        levels[level] |= figures
    return levels | ({"two_fold": two_halves(scores, labels, *halves)} if halves else {})


def fitted_halves(
    method: Callable[[np.ndarray, np.ndarray], np.ndarray], labels: Sequence[str], first: np.ndarray, second: np.ndarray
) -> dict:
    """`two_halves` for a `method` that is fitted on its templates: from (train, test) to [test, train] scores."""
    scores = np.zeros((len(labels), len(labels)), np.float32)
    for train, test in (first, second), (second, first):
        scores[np.ix_(test, train)] = method(train, test)
    return two_halves(scores.__getitem__, labels, first, second)
