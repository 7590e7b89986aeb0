"""From a query's best template to the probability that its fold is the query's."""

import dataclasses
from typing import NamedTuple

import numpy as np

from fold_jax.retrieval.search import Points, nearest

CONFIDENT = 0.9  # the probability from which a call is `confident`
_FEWEST = 5  # right and wrong calls to fit on


class Calls(NamedTuple):
    """Each query's best template, its score, and the best score in any other fold."""

    template: np.ndarray
    score: np.ndarray
    rival: np.ndarray


def call_folds(queries: Points, templates: Points, folds: np.ndarray) -> Calls:
    """`folds` numbers the templates' folds."""
    scores, best = nearest(queries, templates, 1)
    rivals, _ = nearest(queries._replace(groups=folds[best[:, 0]]), templates._replace(groups=folds), 1)
    return Calls(best[:, 0], np.maximum(scores[:, 0], -1), np.maximum(rivals[:, 0], -1))


@dataclasses.dataclass(frozen=True)
class Calibration:
    """A logistic curve over a call's score and its rival's."""

    score: float
    rival: float
    intercept: float

    def probability(self, calls: Calls) -> np.ndarray:
        """The chance that each call is right."""
        return 0.5 + 0.5 * np.tanh((self.score * calls.score + self.rival * calls.rival + self.intercept) / 2)


def fit_calibration(calls: Calls, right: np.ndarray) -> Calibration | None:
    """None if there are too few calls of either kind to learn from."""
    from sklearn.linear_model import LogisticRegression  # a second to import, and only training needs it

    if min(right.sum(), (~right).sum()) < _FEWEST:
        return None
    fitted = LogisticRegression(C=100, max_iter=1000).fit(np.stack([calls.score, calls.rival], axis=1), right)
    return Calibration(*map(float, fitted.coef_[0]), float(fitted.intercept_[0]))
