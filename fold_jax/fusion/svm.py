"""DeepSVM-fold's classifier: a linear SVM on each protein's scores against all the training proteins."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.labels import ancestor

PENALTY, MAX_STEPS = 15, 1000  # the paper's C and max_iter
MAX_PROTEINS, MAX_FOLDS = 20_000, 2_000  # memory grows with the square of the first, and time with both


def _units(view: np.ndarray) -> np.ndarray:
    view = view.astype(np.float64)
    return view / np.linalg.norm(view, axis=1, keepdims=True)


def pair_score_kernel(views: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The linear kernel of the training proteins' pair-score vectors (Equations 1 to 3), without forming them.

    A view of unit vectors U gives them as the rows of X = U U' - I: the cosines, with 0 against itself. A query q has
    q U', so its kernel is q (X U)'. Gives X X' summed over the views, and the views' X U side by side.
    """
    units = list(map(_units, views))
    projected = np.concatenate([view @ (view.T @ view) - view for view in units], axis=1)
    joined = np.concatenate(units, axis=1)
    kernel = joined @ (projected - joined).T
    kernel[np.diag_indices(len(kernel))] += len(views)
    return kernel, projected


class Svm(NamedTuple):
    """A contest for each pair of folds, in the order of `np.triu_indices`. A positive decision is for the first.

    A decision is the contest's intercept plus its terms, each a coefficient times the kernel with a support vector.
    """

    support: np.ndarray  # [support vector, dim]: its product with a query's unit vectors is their kernel
    intercepts: np.ndarray  # [contest]
    coefficients: np.ndarray  # [term]
    term_support: np.ndarray
    term_contest: np.ndarray

    def predict(self, views: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each query's fold, as `SVC.predict` votes, and its margin: the least of that fold's decisions."""
        first, second = np.triu_indices(int(np.sqrt(2 * len(self.intercepts))) + 1, 1)
        queries = np.concatenate(list(map(_units, views)), axis=1)
        folds, margins = np.empty(len(queries), int), np.empty(len(queries))
        for row, query in enumerate(queries):
            terms = self.coefficients * (self.support @ query)[self.term_support]
            decisions = self.intercepts + np.bincount(self.term_contest, terms, len(self.intercepts))
            folds[row] = fold = np.bincount(np.where(decisions > 0, first, second)).argmax()
            margins[row] = np.concatenate([decisions[first == fold], -decisions[second == fold]]).min()
        return folds, margins


def check_size(folds: Sequence[str], source: object) -> None:
    """Refuses a training set that cannot be fitted, or not in reasonable time."""
    if (count := len(set(folds))) < 2:
        raise FoldJaxError(f"{source}: the SVM needs proteins of at least two folds")
    if len(folds) > MAX_PROTEINS or count > MAX_FOLDS:
        raise FoldJaxError(
            f"{source}: {len(folds):,} proteins in {count:,} folds, over the SVM's limit of {MAX_PROTEINS:,} in "
            f"{MAX_FOLDS:,}; `fold-jax index` takes a set of any size"
        )


def fit_svm(views: Sequence[np.ndarray], folds: Sequence[str]) -> tuple[Svm, list[str]]:
    """Fits to [protein, dim] embeddings. Gives the SVM, and the folds that its numbers stand for."""
    from sklearn.svm import SVC  # slow to import, and not needed to predict

    check_size(folds, "the training set")
    names, numbers = np.unique(folds, return_inverse=True)
    kernel, support = pair_score_kernel(views)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the paper's max_iter, and of small folds
        fitted = SVC(C=PENALTY, kernel="precomputed", max_iter=MAX_STEPS, random_state=0).fit(kernel, numbers)
    sign = -1 if len(names) == 2 else 1  # scikit-learn turns a lone contest round
    row, column = np.nonzero(fitted.dual_coef_)
    own = numbers[fitted.support_][column]
    other = row + (row >= own)  # a support vector has a row for each fold but its own
    contests = np.zeros((len(names), len(names)), np.int32)
    contests[np.triu_indices(len(names), 1)] = np.arange(len(fitted.intercept_))
    terms = sign * fitted.dual_coef_[row, column], column.astype(np.int32), (contests + contests.T)[own, other]
    return Svm(support[fitted.support_], sign * fitted.intercept_, *terms), names.tolist()


def svm_scores(views: Sequence[np.ndarray], labels: Sequence[str], train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """[test, train] scores, 1 where the template is of the predicted fold and else 0. Reads only `train`'s labels."""
    folds = [ancestor(labels[position], "fold") for position in train]
    svm, names = fit_svm([view[train] for view in views], folds)
    predicted, _ = svm.predict([view[test] for view in views])
    return (np.array(names)[predicted, None] == np.array(folds)).astype(np.float32)
