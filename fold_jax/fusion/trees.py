"""FoldHSpherePro's random forest: fitted by scikit-learn, kept as plain arrays, and applied in JAX."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fold_jax import batching
from fold_jax.errors import FoldJaxError
from fold_jax.fusion.sampling import guide, same_fold

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestClassifier

TREES = 500  # the paper's
DEPTH, LEAF, DRAWN = 10, 15, 8000  # a tree's most levels, a leaf's fewest pairs, and the pairs drawn for one tree
_PAIRS = 512  # that go down the trees together


class Trees(NamedTuple):
    """Arrays of [tree, node], the root first. A leaf is both of its own children."""

    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # [tree, node, 2]: for a value up to the threshold, and for one above it
    share: np.ndarray  # of a node's training pairs that were of one fold

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """`predict_proba` for one fold, of [pair, column]. A pair with a NaN gets -inf, to rank last."""
        trees, scores = jax.device_put(self), np.empty(len(features), np.float32)
        for start in range(0, len(features), _PAIRS):
            block = features[start : start + _PAIRS]
            padded = np.pad(block, ((0, _PAIRS - len(block)), (0, 0)))
            scores[start : start + _PAIRS] = np.asarray(_vote(trees, padded))[: len(block)]
        return np.where(np.isnan(features).any(axis=1), -np.inf, scores)


@jax.jit
def _vote(trees: Trees, features: jax.Array) -> jax.Array:
    def leaf_share(tree: Trees, values: jax.Array) -> jax.Array:
        def descend(_: int, node: jax.Array) -> jax.Array:
            return tree.children[node, (values[tree.column[node]] > tree.threshold[node]).astype(jnp.int32)]

        return tree.share[jax.lax.fori_loop(0, DEPTH, descend, 0)]

    return jax.vmap(jax.vmap(leaf_share, (None, 0)), (0, None))(trees, features).mean(axis=0)


def as_arrays(fitted: "RandomForestClassifier") -> Trees:
    """The same forest, without the classes that only pickle could store."""
    grown = [estimator.tree_ for estimator in fitted.estimators_]
    shape = len(grown), batching.bucket_length(max(tree.node_count for tree in grown), 1)
    trees = Trees(*(np.zeros(*kind) for kind in [(shape, "i4"), (shape, "f4"), ((*shape, 2), "i4"), (shape, "f4")]))
    for number, tree in enumerate(grown):
        nodes, children = np.arange(tree.node_count), np.stack([tree.children_left, tree.children_right], axis=1)
        rounded = tree.threshold.astype(np.float32)
        trees.column[number, nodes] = np.maximum(tree.feature, 0)
        # Rounded down, a float64 threshold parts float32 values as it did.
        trees.threshold[number, nodes] = np.where(rounded > tree.threshold, np.nextafter(rounded, -np.inf), rounded)
        trees.children[number, nodes] = np.where(children < 0, nodes[:, None], children)
        trees.share[number, nodes] = tree.value[:, 0, 1]
    return trees


def fit_trees(features: Callable[[np.ndarray], np.ndarray], pairs: np.ndarray, folds: np.ndarray) -> Trees:
    """Fits the `features` of [pair, 2] positions to whether each pair is of one fold."""
    from sklearn.ensemble import RandomForestClassifier  # slow to import, and not needed to apply a forest

    if (same := same_fold(folds, pairs)).all() or not same.any():
        raise FoldJaxError("the forest needs scored pairs of one fold, and of different folds, to learn from")
    values = features(pairs)
    forest = RandomForestClassifier(
        TREES,
        max_depth=DEPTH,
        min_samples_leaf=LEAF,
        max_samples=min(DRAWN, len(pairs)),
        monotonic_cst=guide(values, same),  # or the trees' noise undoes the order that the best column gives
        n_jobs=-1,
        random_state=0,
    )
    return as_arrays(forest.fit(values, same))
