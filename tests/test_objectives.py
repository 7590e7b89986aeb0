import itertools

import jax
import numpy as np
import pytest
from scipy.fft import dct
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize, scale

import fold_jax
from fold_jax.batching import pad
from fold_jax.evaluation.separation import angular_fisher_score, separation
from fold_jax.models.shortcut import WAVES, waves, with_shortcut
from fold_jax.training import losses
from fold_jax.training.config import ShortcutConfig
from fold_jax.training.prototypes import (
    PrototypeConfig,
    minimize,
    thomson_loss,
    thomson_maxcos_loss,
    thomson_prototypes,
    thomson_sum_loss,
)
from fold_jax.training.sampling import Examples
from fold_jax.training.shortcut import fit_shortcut
from fold_jax.workflows.prototypes import stage_weights


def test_lmcl_is_equation_4():
    random = np.random.default_rng(0)
    embeddings, prototypes, labels = random.normal(size=(3, 5)), random.normal(size=(4, 5)), np.array([2, 0, 2])
    expected = []
    for x, label in zip(embeddings, labels, strict=True):
        cos = [x @ w / np.linalg.norm(x) / np.linalg.norm(w) for w in prototypes]
        own = np.exp(30 * (cos[label] - 0.6))
        expected.append(-np.log(own / (own + sum(np.exp(30 * c) for k, c in enumerate(cos) if k != label))))
    cosine = losses.cosines(embeddings, prototypes)
    np.testing.assert_allclose(losses.large_margin_cosine_loss(cosine, labels, 30, 0.6), expected, rtol=1e-4)
    no_margin = losses.large_margin_cosine_loss(cosine, labels, 30, 0)
    np.testing.assert_allclose(no_margin, losses.normalized_softmax_loss(cosine, labels, 30))


@pytest.mark.parametrize("exponent", [1, 2, 3])
def test_the_gram_form_is_equation_6_gradient_included(exponent):
    def by_pairs(points):
        units = points / jax.numpy.linalg.norm(points, axis=1, keepdims=True)
        return sum(jax.numpy.linalg.norm(a - b) ** -exponent for a, b in itertools.combinations(units, 2))

    points = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    ours, expected = jax.value_and_grad(thomson_sum_loss)(points, exponent), jax.value_and_grad(by_pairs)(points)
    np.testing.assert_allclose(ours[0], expected[0], rtol=1e-4)
    np.testing.assert_allclose(ours[1], expected[1], rtol=1e-3, atol=1e-4)


def equation_5(points):
    norm = jax.numpy.linalg.norm
    energy = sum(norm(a - b) ** -2 for a, b in itertools.combinations(points, 2))
    return energy + 0.3 / 2 * sum((norm(w) ** 2 - 1) ** 2 for w in points)


def equation_7(points):
    units = [w / jax.numpy.linalg.norm(w) for w in points]
    return sum(jax.numpy.array([a @ b for b in units if b is not a]).max() for a in units) / len(units)


@pytest.mark.parametrize(
    ("loss", "equation"), [(lambda points: thomson_loss(points, 0.3), equation_5), (thomson_maxcos_loss, equation_7)]
)
def test_equations_5_and_7_gradients_included(loss, equation):
    points = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    ours, expected = (jax.jit(jax.value_and_grad(function))(points) for function in (loss, equation))
    np.testing.assert_allclose(ours[0], expected[0], rtol=1e-4)
    np.testing.assert_allclose(ours[1], expected[1], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("loss", ["maxcos", "penalty"])
def test_the_other_losses_find_the_tetrahedron(loss):
    points = fold_jax.prototypes(folds=4, dim=3, loss=loss, penalty=4, steps=3000, learning_rate=0.002)
    np.testing.assert_allclose(points @ points.T, np.where(np.eye(4), 1, -1 / 3), atol=0.02)


def test_separation_of_points_on_a_circle():
    degrees, classes = np.array([-70, -50, 30, 90]), np.array(list("aabb"))
    points = np.arange(1, 5)[:, None] * np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)
    center = np.angle(np.exp(1j * np.radians(degrees)).sum())
    within = (1 - np.cos(np.radians([10, 10, 30, 30]))).sum()
    between = 2 * (1 - np.cos(np.radians([-60, 60]) - center)).sum()
    assert separation(points, classes) == pytest.approx(
        {
            "least_angle": 20,
            "nearest_angle": 40,
            "within_classes": 40,
            "between_classes": 120,
            "angular_fisher_score": within / between,
        }
    )
    assert angular_fisher_score(points, np.array(list("abab"))) > 1


@pytest.mark.parametrize(
    ("count", "dim", "exponent", "nearest", "energy"),
    [(4, 3, 1, -1 / 3, 3.674234614), (12, 3, 1, 5**-0.5, 49.165253058), (9, 8, 2, -1 / 8, 16)],
    ids=["tetrahedron", "icosahedron", "simplex"],
)
def test_thomson_finds_known_optima(count, dim, exponent, nearest, energy):
    config = PrototypeConfig(steps=2000, learning_rate=0.005, exponent=exponent, starts=4, jitter=2)
    points, found = thomson_prototypes(np.random.default_rng(0).normal(size=(count, dim)), config)
    assert found == pytest.approx(energy, rel=1e-4)
    np.testing.assert_allclose((points @ points.T - 2 * np.eye(count)).max(axis=1), nearest, atol=5e-3)


def test_starts_side_by_side_equal_starts_alone():
    starts, config = np.random.default_rng(0).normal(size=(3, 7, 4)).astype(np.float32), PrototypeConfig(steps=30)
    together, _ = minimize(starts, config)
    for start, points in zip(starts, together, strict=True):
        np.testing.assert_allclose(minimize(start[None], config)[0][0], points, atol=1e-5)


def test_the_shortcut_gives_the_cosines_of_ridge_regression():
    random = np.random.default_rng(0)
    features, folds = 3 + 2 * random.normal(size=(40, 5, 6)).astype(np.float32), random.integers(4, size=40)
    examples = Examples([(array[:, :2], array[:, 2:]) for array in features], folds, folds)
    shortcut = fit_shortcut(examples, ShortcutConfig(dim=4, ridge=0.1, weight=2))
    ours = with_shortcut(np.zeros((40, 0)), shortcut, np.pad(features, ((0, 0), (0, 3), (0, 0))), np.full(40, 5))
    inputs = scale(features.mean(1, dtype=float))
    ridge = Ridge(0.1 * 40, fit_intercept=False).fit(inputs, np.eye(4)[folds])
    expected = 2 * normalize(ridge.predict(inputs))
    np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=1e-3)


def test_waves_are_a_cosine_transform_whatever_the_padding():
    random = np.random.default_rng(0)
    basis, arrays = random.normal(size=(6, 3)), [random.normal(size=(n, 6)).astype(np.float32) for n in (5, 9, 30)]
    expected = normalize([(dct(array, axis=0)[1 : WAVES + 1] @ basis).ravel() for array in arrays])
    np.testing.assert_allclose(waves(basis, *pad([(array,) for array in arrays], 3, 32)), expected, atol=1e-5)


def test_with_order_the_shortcut_tells_apart_folds_that_have_the_same_parts():
    random = np.random.default_rng(0)
    parts, folds = 2 * random.normal(size=(2, 6)), np.arange(80) % 2
    arrays = [parts[[fold, 1 - fold]].repeat(random.integers(3, 12), axis=0) for fold in folds]
    features = [((array + random.normal(size=array.shape)).astype(np.float32),) for array in arrays]

    def accuracy(order):
        examples = Examples(features[:40], folds[:40], folds[:40])
        shortcut = fit_shortcut(examples, ShortcutConfig(dim=2, order=order))
        vectors = with_shortcut(np.zeros((80, 0)), shortcut, *pad(features, 80, 24))
        return np.mean(folds[(vectors[40:] @ vectors[:40].T).argmax(1)] == folds[40:])

    assert accuracy(0.3) == 1 and accuracy(0) < 0.75


def test_the_verb_starts_from_a_file(cli, tmp_path):
    start = np.random.default_rng(0).normal(size=(6, 3))
    np.save(tmp_path / "start.npy", start)
    assert cli("prototypes", "--initial", tmp_path / "start.npy", "--steps", 20, "--out", tmp_path / "p")[0] == 0
    np.testing.assert_allclose(
        np.load(tmp_path / "p"), thomson_prototypes(start, PrototypeConfig(steps=20))[0], atol=1e-6
    )
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    with pytest.raises(fold_jax.FoldJaxError, match=r"not a \.npy file of numbers"):
        fold_jax.prototypes(initial=tmp_path / "pickled.npy")


def test_the_verb_repeats_a_runs_prototypes_from_its_softmax_weights(workdir, overrides):
    points = fold_jax.prototypes(initial=workdir, steps=overrides["prototypes.steps"])
    np.testing.assert_allclose(points, stage_weights(workdir)["thomson_lmcl"], atol=1e-6)
