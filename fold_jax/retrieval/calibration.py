"""From a call to the probability that its fold is the query's."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fold_jax.retrieval.calls import Calls

CONFIDENT = 0.9  # the probability from which a call is `confident`
_FEWEST = 5  # right and wrong calls to fit on


def repetition(sequence: str) -> float:
    """How far the variety of a sequence's residues, within windows of 40, falls below that of real domains."""
    windows = np.array_split(np.frombuffer(sequence.encode(), np.uint8), max(1, len(sequence) // 40))
    shares = [np.unique(window, return_counts=True)[1] / len(window) for window in windows]
    return max(0.0, 2.2 + float(np.mean([share @ np.log(share) for share in shares])))


def evidence(calls: Calls, sequences: Sequence[str]) -> np.ndarray:
    """[call, field], for the fields of `Calibration`."""
    margin = calls.support - calls.rival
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
