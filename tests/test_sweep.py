import dataclasses

import jax
import numpy as np
import pytest
from support import table_rows

import fold_jax
from fold_jax.evaluation.splits import family_parts
from fold_jax.io.labels import ancestor
from fold_jax.models.encoder import Encoder, EncoderConfig
from fold_jax.training import stages
from fold_jax.training.classifier import Classifier
from fold_jax.training.config import load_config
from fold_jax.training.loop import encoder_variables, unvalidated
from fold_jax.training.parallel import initial_state
from fold_jax.training.prototypes import random_start
from fold_jax.training.sampling import Examples
from fold_jax.workflows.sweep import best_folds


@pytest.fixture
def stages_run(monkeypatch):
    """The classifier, first state, examples and folder of each stage that is run from here on."""
    calls, run_stage = [], stages.run_stage

    def spy(classifier, state, examples, config, workdir, validate):
        calls.append((classifier, state, examples, workdir))
        return run_stage(classifier, state, examples, config, workdir, validate)

    monkeypatch.setattr(stages, "run_stage", spy)
    return calls


def test_parts_keep_families_whole_and_folds_in_training():
    codes = np.random.default_rng(0).geometric([0.1, 0.6, 0.5], size=(600, 3))
    labels = [f"a.{fold}.{superfamily}.{family}" for fold, superfamily, family in codes]
    parts, folds = family_parts(labels, 5), np.array([ancestor(label, "fold") for label in labels])
    assert len(set(zip(labels, parts, strict=True))) == len(set(labels))
    assert np.ptp(np.bincount(parts)) <= 6
    for fold in set(folds):
        assert len(set(parts[folds == fold])) == min(5, len(set(np.array(labels)[folds == fold])))


def test_batched_guesses_equal_the_classification_layer_on_each_embedding():
    config, random = (
        EncoderConfig(residual=False, filters=(4,), units=6, bidirectional=False, dim=5),
        np.random.default_rng(0),
    )
    state = initial_state(Classifier(config, 9, "softmax"), 3, 0)
    features, lengths = 9 * random.normal(size=(40, 8, 3)).astype(np.float32), random.integers(2, 9, 40)
    embeddings = jax.jit(Encoder(config).apply)(encoder_variables(state), features, lengths)
    weights, bias = random.normal(size=(5, 9)).astype(np.float32), random.normal(0, 0.2, 9).astype(np.float32)
    for loss, layer, scores in (
        ("softmax", {"head": {"kernel": weights, "bias": bias}}, embeddings @ weights + bias),
        ("lmcl", {"prototypes": weights}, embeddings @ weights / np.linalg.norm(weights, axis=0)),
    ):
        state["params"] = {"encoder": state["params"]["encoder"]} | layer
        unpadded = [(array[:length],) for array, length in zip(features, lengths, strict=True)]
        guesses = best_folds(Classifier(config, 9, loss), state, unpadded)
        assert len(set(guesses)) > 2
        np.testing.assert_array_equal(guesses, scores.argmax(1))


def test_a_sweep_shares_softmax_and_goes_on_from_what_is_done(cli, overrides, tmp_path, stages_run):
    settings = overrides | {"lmcl.epochs": 8, "checkpoint_every": 500}
    first = fold_jax.sweep("tiny", tmp_path, margins=[0.2], parts=2, overrides=settings)
    assert [(row.loss, row.margin) for row in first] == [("softmax", None), ("thomson_lmcl", 0.2)]
    assert first[1].accuracy > 50  # chance is 25
    assert first[1].seen_accuracy == pytest.approx(first[1].accuracy)
    one, other = ({parts[0].tobytes() for parts in examples.features} for _, _, examples, _ in stages_run[:2])
    assert (len(one), len(other), len(one & other)) == (60, 60, 0)

    stages_run.clear()
    flags = [f"--config.{field}={value}" for field, value in settings.items()]
    status, out, _ = cli("sweep", "--config=tiny", "--workdir", tmp_path, "--margins=0.2,0", "--parts=2", *flags)
    rows = table_rows(out)
    assert (status, [row["margin"] for row in rows]) == (0, ["", "0.2000", "0.0000"])
    assert [float(row["accuracy"]) for row in rows[:2]] == pytest.approx([row.accuracy for row in first], abs=1e-4)
    assert [folder.name for *_, folder in stages_run] == ["softmax", "scale30.0-margin0.0"] * 2
    with pytest.raises(fold_jax.FoldJaxError, match=r"lmcl\.epochs = 8, not 6"):
        fold_jax.sweep("tiny", tmp_path, overrides=overrides)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"margins": ["x"]}, "margins: could not"), ({"scales": [0]}, "scales: 0"), ({"parts": 41}, r"family \(40\)")],
)
def test_a_sweep_refuses_settings_before_it_starts(options, message, overrides, tmp_path):
    with pytest.raises(fold_jax.FoldJaxError, match=message):
        fold_jax.sweep("tiny", tmp_path / "run", overrides=overrides, **options)
    assert not (tmp_path / "run").exists()


def test_each_start_runs_the_stages_that_it_needs(overrides, tmp_path, stages_run, monkeypatch):
    monkeypatch.setattr(stages, "run_stage", lambda classifier, state, *_: stages_run.append(classifier) or state)
    fresh = {"params": {"head": {"kernel": np.ones((16, 4))}}, "statistics": {"encoder": {}}}
    monkeypatch.setattr(stages, "initial_state", lambda *_: jax.tree.map(np.copy, fresh))
    examples = Examples([(np.eye(3),)] * 4, np.arange(4), np.arange(4))
    for initial, start, activations in (
        ("sigmoid_softmax", np.ones((4, 16)), ["sigmoid", "tanh"]),
        ("random", random_start(4, 16), ["tanh"]),
    ):
        stages_run.clear()
        changes = {"prototypes.initial": initial, "prototypes.steps": 0, "lmcl.warm_start": False}
        _, state = stages.fit_classifier(load_config("tiny", overrides | changes), examples, tmp_path, unvalidated)
        assert [classifier.config.activation for classifier in stages_run] == activations
        expected = start / np.linalg.norm(start, axis=1, keepdims=True)
        np.testing.assert_allclose(stages.class_weights(state), expected, atol=1e-6)


@pytest.mark.parametrize("size", ["", "_cpu"])
def test_the_papers_four_configs_differ_in_their_networks_alone(size):
    configs = [load_config(name + size) for name in ("cnn_gru", "cnn_bgru", "rescnn_gru", "rescnn_bgru")]
    shapes = [(config.encoder.residual, config.encoder.bidirectional) for config in configs]
    assert shapes == [(False, False), (False, True), (True, False), (True, True)]
    rest = [vars(config) | {"encoder": None, "lmcl": dataclasses.replace(config.lmcl, margin=0)} for config in configs]
    assert rest == [rest[0]] * 4
    assert sum(width for _, width in configs[0].features.parts()) == 45
