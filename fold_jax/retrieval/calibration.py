"""From a query's best template to the probability that its fold is the query's."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fold_jax.retrieval.search import Points, nearest

CONFIDENT = 0.9  # the probability from which a call is `confident`
_FEWEST = 5  # right and wrong calls to fit on
_QUERIES = 32  # always searched together, so that a call does not depend on how many others are made


class Calls(NamedTuple):
    """Each query's best template, its score, the cosine within that score, and the best score in any other fold."""

    template: np.ndarray
    score: np.ndarray
    cosine: np.ndarray
    rival: np.ndarray


def best_template(queries: Points, templates: Points) -> tuple[np.ndarray, np.ndarray]:
    """Each query's best template and its score, which is -1 if none is left."""
    scores, positions = nearest(queries, templates, 1, _QUERIES)
    return positions[:, 0], np.maximum(scores[:, 0], -1)


def best_outside(queries: Points, own: np.ndarray, templates: Points, folds: np.ndarray) -> np.ndarray:
    """Each query's best score among the templates whose fold is not its `own`."""
    return best_template(queries.grouped(own), templates.grouped(folds))[1]


def call_folds(queries: Points, templates: Points, folds: np.ndarray) -> Calls:
    """`folds` numbers the templates' folds."""
    best, scores = best_template(queries, templates)
    pairs = queries.vectors, templates.rows(best).astype(np.float32)
    cosines = (pairs[0] * pairs[1]).sum(1) / np.linalg.norm(pairs, axis=2).prod(0)
    return Calls(best, scores, np.minimum(cosines, scores), best_outside(queries, folds[best], templates, folds))


def repetition(sequence: str) -> float:
    """How far the variety of a sequence's residues, within windows of 40, falls below that of real domains."""
    windows = np.array_split(np.frombuffer(sequence.encode(), np.uint8), max(1, len(sequence) // 40))
    shares = [np.unique(window, return_counts=True)[1] / len(window) for window in windows]
    return max(0.0, 2.2 + float(np.mean([share @ np.log(share) for share in shares])))


def evidence(calls: Calls, sequences: Sequence[str]) -> np.ndarray:
    """[call, field], for the fields of `Calibration`."""
    margin = calls.score - calls.rival
    columns = [
        -np.log(1.01 - calls.cosine),
        calls.score - calls.cosine,
        np.sign(margin) * np.log1p(np.abs(margin) / 0.02),
        np.log(list(map(len, sequences))),
        np.array(list(map(repetition, sequences))),
        np.ones(len(sequences)),
    ]
    return np.stack(columns, axis=1)


@dataclasses.dataclass(frozen=True)
class Calibration:
    """The weights of a logistic curve."""

    closeness: float
    likeness: float
    margin: float
    log_length: float
    repetition: float
    intercept: float

    def probability(self, evidence: np.ndarray) -> np.ndarray:
        """The chance that each call is right."""
        return 0.5 + 0.5 * np.tanh((evidence * dataclasses.astuple(self)).sum(1) / 2)


def fit_calibration(evidence: np.ndarray, right: np.ndarray, weights: np.ndarray) -> Calibration | None:
    """None if there are too few calls of either kind to learn from."""
    from sklearn.linear_model import LogisticRegression  # a second to import, and only training needs it

    if min(right.sum(), (~right).sum()) < _FEWEST:
        return None
    # Heavy weights make the penalty light; scikit-learn's releases have no name in common for its strength.
    fitted = LogisticRegression(max_iter=1000, fit_intercept=False).fit(evidence, right, 100 * weights / weights.mean())
    return Calibration(*fitted.coef_[0].tolist())
