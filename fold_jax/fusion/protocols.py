"""The paper's two ways to fit the forest on the very set that it is scored on."""

import numpy as np

from fold_jax.fusion.sampling import sample_pairs
from fold_jax.fusion.trees import Trees, fit_trees
from fold_jax.progress import progress_bar

PARTS = 10


def _fit(features: np.ndarray, folds: np.ndarray, allowed: np.ndarray) -> Trees:
    def of(pairs: np.ndarray) -> np.ndarray:
        return features[*pairs.T]

    return fit_trees(of, sample_pairs(of, allowed, folds), folds)


def ten_fold(features: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Deals the ordered pairs of [query, template, column] into ten parts, each scored by a forest of the other nine.

    This leaks: (b, a) is nearly always among the pairs that (a, b)'s forest may learn from.
    """
    parts = np.random.default_rng(0).permutation(len(folds) ** 2).reshape(len(folds), -1) % PARTS
    scores = np.empty(parts.shape, np.float32)
    with progress_bar("Cross-validation", PARTS, "forests") as bar:
        for part in range(PARTS):
            scores[parts == part] = _fit(features, folds, parts != part)(features[parts == part])
            bar.update()
    return scores


def forest_scores(features: np.ndarray, folds: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """[test, train] scores by a forest of the pairs within `train`."""
    trees = _fit(features[np.ix_(train, train)], folds[train], np.ones((len(train), len(train)), bool))
    return trees(features[np.ix_(test, train)].reshape(len(test) * len(train), -1)).reshape(len(test), -1)
