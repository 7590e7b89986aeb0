"""DeepSVM-fold's SVM, against scikit-learn's on pair-score vectors that are written out."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load, save
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.svm import SVC
from support import ROOT, random_sequence, table_rows

import fold_jax
from fold_jax.features.extractor import Extractor
from fold_jax.features.tracks import FeatureConfig
from fold_jax.fusion.svm import MAX_FOLDS, fit_svm, svm_scores
from fold_jax.io.fasta import read_fasta, records_of
from fold_jax.workflows.jobs import Job
from fold_jax.workflows.views import run_views

OTHER = ROOT / "tests/fixtures/0.1.0"  # a second model, with another ESM-2 and another size of embedding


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


@pytest.fixture(scope="module")
def views(model):
    return [model, fold_jax.Model(OTHER / "run", esm=OTHER / "esm", precision="float32")]


@pytest.fixture(scope="module")
def fitted(labelled, views, tmp_path_factory):
    path = tmp_path_factory.mktemp("svm") / "two.svm"
    assert fold_jax.svm(labelled, path, models=views) == 4
    return path


def test_a_stored_svm_classifies_as_scikit_learns(fitted, labelled, views):
    random = np.random.default_rng(1)
    queries = [random_sequence(random, length) for length in random.integers(20, 60, 100)]
    folds = [record.description.rsplit(".", 2)[0] for record in read_fasta(labelled)]
    train, test = ([fold_jax.embed(part, model=view) for view in views] for part in (labelled, queries))
    plain, vectors = papers_svm(train, folds, test)
    found = [row.fold for row in fold_jax.classify(queries, fitted, models=views)]
    assert found == list(plain.predict(vectors)) and len(set(found)) == 4


def test_the_command_line_equals_python_and_finds_the_models_itself(cli, fitted, labelled, views, tmp_path):
    flags = "--esm", f",{OTHER / 'esm'}", "--precision", "float32"
    names = ",".join(view.name for view in views)
    status, _, errors = cli("svm", labelled, "--models", names, "--out", tmp_path / "svm", *flags)
    assert status == 0 and "gives only" not in errors
    first, last = read_fasta(labelled)[::119]
    (tmp_path / "new.fa").write_text(f">first\n{first.sequence}\n>bad\nMK*V\n>empty\n>last\n{last.sequence}\n")
    status, table, _ = cli("classify", tmp_path / "new.fa", "--svm", tmp_path / "svm", *flags)
    fold_jax.classify(tmp_path / "new.fa", fitted, tmp_path / "table", models=views)
    assert (status, table) == (0, (tmp_path / "table").read_text())
    assert [(row["query"], row["fold"], row["status"]) for row in table_rows(table)] == [
        ("first", "a.1", "classified"),
        ("bad", "", "skipped: '*' at position 3 is not an amino acid"),
        ("empty", "", "skipped: empty sequence"),
        ("last", "a.4", "classified"),
    ]


def test_labels_of_the_users_own_and_a_model_that_has_moved(labelled, model, tmp_path):
    records = read_fasta(labelled)
    rows = (f"{record.id},{'kinase' if record.description < 'a.3' else 'other'}\n" for record in records)
    (tmp_path / "labels.csv").write_text("".join(rows))
    assert fold_jax.svm(labelled, tmp_path / "svm", models=model, labels=tmp_path / "labels.csv") == 2
    moved = fold_jax.Model(shutil.copytree(model.folder, tmp_path / "moved"), precision="float32")
    found = fold_jax.classify([records[0].sequence, records[-1].sequence], tmp_path / "svm", models=moved)
    assert [row.fold for row in found] == ["kinase", "other"]


def test_an_svm_that_misses_its_own_sequences_says_so(labelled, model, tmp_path, capsys):
    first, last = read_fasta(labelled)[::119]
    (tmp_path / "two.fa").write_text(f">a one\n{first.sequence}\n>b other\n{first.sequence}{last.sequence}\n")
    fold_jax.svm(tmp_path / "two.fa", tmp_path / "svm", models=model)
    assert "gives only 0% of its own sequences" in capsys.readouterr().err


def test_views_of_one_esm_share_its_pass_and_get_their_own_features(esm_folder, monkeypatch):
    def view(**fields):
        features = FeatureConfig(str(esm_folder), **fields)
        source = Extractor(features, "float32")
        return SimpleNamespace(
            features=features, source=source, precision="float32", settings="", register=iter, embedder=list
        )

    models = [
        view(tracks=("psfm", "residues")),
        view(layers=(3, 1)),
        view(layers=(2,), stride=4),
        view(tracks=("contacts",), image=16),
    ]
    sequences = ["MKVLAAGIVGLLLAQPSMAHE"]
    expected, passes, found, extract = [model.source(sequences) for model in models], [], [], Extractor.__call__
    monkeypatch.setattr(Extractor, "__call__", lambda *arguments: passes.append(1) or extract(*arguments))
    with Job() as job:
        run_views(job, records_of(sequences), models, lambda views: found.extend(views) or [b""], "")
    assert len(passes) == 2  # the other stride needs its own
    for (ours,), (alone,) in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.hstack(ours), np.hstack(alone), atol=2e-3)


def test_other_views_are_refused(fitted, views):
    with pytest.raises(fold_jax.FoldJaxError, match=r"two.svm: model .*0.1.0/run is not the one that it was fitted"):
        fold_jax.classify(["MKV"], fitted, models=views[::-1])
    with pytest.raises(fold_jax.FoldJaxError, match=r"two.svm: has 2 view\(s\), not 1"):
        fold_jax.classify(["MKV"], fitted, models=views[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda whole: whole[:-9], "or a damaged one"),
        (lambda whole: whole[:-999] + bytes([whole[-999] ^ 1]) + whole[-998:], "or a damaged one"),
        (lambda whole: whole.replace(b"a.2", b"a.9"), "or a damaged one"),
        (lambda whole: whole.replace(b'"version":"1"', b'"version":"2"'), "format version 2"),
        (lambda whole: save(load(whole)), "not a fold_jax svm"),
    ],
)
def test_a_damaged_or_newer_svm_is_refused_by_name(fitted, tmp_path, change, message):
    (tmp_path / "mine").write_bytes(change(fitted.read_bytes()))
    with pytest.raises(fold_jax.FoldJaxError, match=f"mine: .*{message}"):
        fold_jax.classify(["MKV"], tmp_path / "mine")


@pytest.mark.parametrize(("folds", "message"), [(1, "at least two folds"), (MAX_FOLDS + 1, "over the SVM's limit")])
def test_a_set_that_cannot_be_fitted_is_refused_before_any_model_is_opened(tmp_path, folds, message):
    (tmp_path / "set.fa").write_text("".join(f">d{number} a.{number}\nMKV\n" for number in range(folds)))
    with pytest.raises(fold_jax.FoldJaxError, match=f"set.fa: .*{message}"):
        fold_jax.svm(tmp_path / "set.fa", tmp_path / "svm", models="absent")
