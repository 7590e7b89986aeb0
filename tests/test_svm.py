"""DeepSVM-fold's SVM, against scikit-learn's on pair-score vectors that are written out."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.svm import SVC

from fold_jax.fusion.svm import fit_svm, svm_scores


def made_up(folds, count=120, dims=(7, 12)):
    """Views of overlapping folds, in vectors of any length, and their labels."""
    random = np.random.default_rng(folds)
    numbers = random.integers(folds, size=count)
    views = [random.normal(size=(folds, dim))[numbers] + random.normal(0, 1.3, (count, dim)) for dim in dims]
    return views, [f"a.{number + 1}.{row}.1" for row, number in enumerate(numbers)]


def papers_svm(train, folds, test):
    """The paper's command, and the queries' vectors for it."""
    vectors = np.hstack([cosine_similarity(view) * (1 - np.eye(len(view))) for view in train])
    plain = SVC(random_state=0, max_iter=1000, kernel="linear", decision_function_shape="ovo", gamma="auto", C=15)
    return plain.fit(vectors, folds), np.hstack(list(map(cosine_similarity, test, train)))


@pytest.mark.parametrize(("count", "dims"), [(2, (7,)), (3, (7, 12)), (13, (7, 12, 90))])
def test_the_svm_predicts_as_scikit_learns_linear_one(count, dims):
    views, labels = made_up(count, 400, dims)
    train, test = [view[:60] for view in views], [view[60:] for view in views]
    folds = [label.rsplit(".", 2)[0] for label in labels[:60]]
    svm, names = fit_svm(train, folds)
    predicted, margins = svm.predict(test)
    plain, queries = papers_svm(train, folds, test)
    assert [names[number] for number in predicted] == list(plain.predict(queries))
    decisions = np.full((len(queries), len(names), len(names)), np.inf)
    first, second = np.triu_indices(len(names), 1)
    decisions[:, first, second] = plain.decision_function(queries).reshape(len(queries), -1) * (-1 if count == 2 else 1)
    decisions[:, second, first] = -decisions[:, first, second]
    np.testing.assert_allclose(margins, decisions[np.arange(len(queries)), predicted].min(1), atol=1e-6)


def test_nothing_of_the_test_half_reaches_the_svm():
    views, labels = made_up(5)
    train, test = np.arange(0, 120, 2), np.arange(1, 120, 2)
    scores = svm_scores(views, labels, train, test)
    only_train = {position: labels[position] for position in train}  # any other is a KeyError
    np.testing.assert_array_equal(svm_scores(views, only_train, train, test), scores)
    np.testing.assert_array_equal(svm_scores(views, labels, train, test[:7]), scores[:7])
    folds = np.array([label.rsplit(".", 2)[0] for label in labels])
    plain, queries = papers_svm([view[train] for view in views], folds[train], [view[test] for view in views])
    np.testing.assert_array_equal(scores, plain.predict(queries)[:, None] == folds[train])
