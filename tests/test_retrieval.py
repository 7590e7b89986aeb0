import dataclasses
import shlex
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import AMINO_ACIDS, cosine, random_sequence, write_esm

import fold_jax
from fold_jax.io.labels import read_domains
from fold_jax.retrieval.calibration import Calibration, evidence, fit_calibration
from fold_jax.retrieval.calls import Calls, call_folds
from fold_jax.retrieval.library import Library, quantize, write_library
from fold_jax.retrieval.search import Points, nearest
from fold_jax.retrieval.sketch import PROPERTIES, likeness_bonus, sketch


def units(count, dim=8, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(count, dim)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize(("queries", "templates", "top_k"), [(3, 2, 5), (1100, 17000, 7), (2, 17000, 16500), (0, 5, 1)])
def test_search_in_blocks_on_disk_is_exact(queries, templates, top_k, tmp_path):
    asked, stored = units(queries), quantize(units(templates, seed=1))
    write_library(tmp_path / "library", Points(stored), {}, "", "")
    scores, positions = nearest(Points(asked), Library(tmp_path / "library").points, top_k)
    everything = asked @ (stored / np.linalg.norm(stored, axis=1, keepdims=True)).T
    np.testing.assert_allclose(scores, -np.sort(-everything)[:, :top_k], atol=1e-5)
    np.testing.assert_allclose(scores, np.take_along_axis(everything, positions, axis=1), atol=1e-5)
    assert all(len(set(row)) == len(row) for row in positions)


def test_of_equal_templates_the_earlier_comes_first():
    kinds = np.random.default_rng(0).integers(300, size=20_000)
    queries = units(300)
    _, positions = nearest(Points(queries), Points(queries[kinds]), 20)
    np.testing.assert_array_equal(positions, [np.flatnonzero(kinds == kind)[:20] for kind in range(300)])


def test_neither_a_call_nor_its_rival_in_another_fold_is_a_hidden_template():
    angles = np.array([0, 0.1, 0.2, 0.5])
    vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    by_group = Points(vectors[:1]).grouped(np.array([0])), Points(vectors).grouped(np.arange(4))
    for query, templates in by_group, (Points(vectors[:1]), Points(vectors, hidden=angles == 0)):
        calls = call_folds(query, templates, np.array([1, 0, 0, 1]))
        np.testing.assert_allclose(
            [calls.template, calls.score, calls.rival], [[1], np.cos([0.1]), np.cos([0.5])], atol=1e-6
        )


@pytest.mark.parametrize(("lone", "voters", "template"), [(0.62, 1, 0), (0.62, 20, 1), (0.7, 20, 0)])
def test_a_vote_overturns_only_a_narrow_lead(lone, voters, template):
    cosines, folds = np.array([lone, 0.6, 0.6, 0.6, 0.1]), np.array([0, 1, 1, 1, 2])
    vectors = np.stack([cosines, np.sqrt(1 - cosines**2)], axis=1).astype(np.float32)
    calls = call_folds(Points(np.float32([[1, 0]])), Points(vectors), folds, voters)
    supports = sorted([lone, 0.6 + 0.06 * np.log(min(voters, 3))], reverse=True)
    np.testing.assert_allclose(np.ravel(calls), [template, *[cosines[template]] * 2, *supports], atol=1e-6)


def test_sketches_reward_homologues_and_nothing_else():
    random = np.random.default_rng(0)
    others = [random_sequence(random, 150) for _ in range(200)]
    mutant = "".join(a if random.random() < 0.6 else b for a, b in zip(*others[:2], strict=True))
    queries = sketch(["MGS" + mutant[:70] + mutant[75:], "A" * 100, "M", "XXXX"])
    bonus = np.asarray(likeness_bonus(queries, sketch([others[0], *others[2:], "G" * 50])))
    assert bonus[0, 0] > 0.5 and bonus[0, 1:].max() < 0.25 and not bonus[1:].any()


def test_the_sketchs_properties_are_blosum62s():
    matrix = pytest.importorskip("Bio.Align.substitution_matrices").load("BLOSUM62")
    centring = np.eye(20) - 1 / 20
    odds = centring @ 2 ** (np.array([[matrix[a][b] for b in PROPERTIES] for a in PROPERTIES]) / 2) @ centring
    leading = np.linalg.eigh(odds)[1][:, ::-1][:, :8]
    assert abs(cosine(leading.T, np.array(list(PROPERTIES.values())).T)).min() > 0.999


def test_int8_keeps_directions():
    assert cosine(quantize(units(100, 512)), units(100, 512)).min() > 0.9999


def test_calibration_recovers_true_chances():
    random = np.random.default_rng(0)
    score, rival = random.uniform(size=(2, 5000))
    calls = Calls(np.zeros(5000), score, score, score, rival * score)
    repeats = random.random(5000) < 0.2
    known = evidence(calls, ["GS" * 30 if repeat else AMINO_ACIDS * 3 for repeat in repeats])
    chance = 1 / (1 + np.exp(-(2 * known[:, 0] + known[:, 2] - 3 - 3 * repeats)))
    fitted = fit_calibration(known, random.random(5000) < chance, np.ones(5000))
    assert np.abs(fitted.probability(known) - chance).mean() < 0.02
    assert fit_calibration(known, np.ones(5000, bool), np.ones(5000)) is None


def test_index_embeds_only_new_sequences_and_search_finds_them(model, labelled, tmp_path, monkeypatch):
    new = "MKWWHHPPFFYYCCMKWWHH"
    (tmp_path / "mine.fa").write_text(labelled.read_text() + f'>né|w "odd"\n{new}\n', encoding="utf-8")
    embedded, embed = [], model.embed
    monkeypatch.setattr(model, "embed", lambda sequences: embedded.extend(sequences) or embed(sequences))
    assert fold_jax.index(tmp_path / "mine.fa", tmp_path / "library", model=model) == 121
    assert embedded == [new]
    known = read_domains(labelled)[0]
    hits = fold_jax.search({"x": new, "y": known.sequence}, tmp_path / "library", top_k=3, model=model)
    assert [(hit.query, hit.rank) for hit in hits] == [(query, rank) for query in "xy" for rank in (1, 2, 3)]
    assert (hits[0].target, hits[0].sccs, hits[3].target, hits[3].name) == ("né|w", '"odd"', known.id, "Globin-like")
    assert hits[0].score > 0.999 and hits[0].score > hits[1].score >= hits[2].score


def test_a_library_grows_and_hands_on_its_own_hierarchy(model, labelled, tmp_path, monkeypatch):
    first, second = "MKWWHHPPFFYYCCMKWWHHDEDE", "GAVLIGAVLISTNQSTNQRKRKMF"
    (tmp_path / "1.fa").write_text(f">one 1.10.490.10\n{first}\n")
    (tmp_path / "2.fa").write_text(f">one\n{first}\n>two\n{second}\n")
    (tmp_path / "2.csv").write_text("id,label\none,1.10.490.10\ntwo,3.40.50.300\n")
    fold_jax.index(tmp_path / "1.fa", library := tmp_path / "library", model=model)
    embedded, embed = [], model.embed
    monkeypatch.setattr(model, "embed", lambda sequences: embedded.extend(sequences) or embed(sequences))
    assert fold_jax.index(tmp_path / "2.fa", library, labels=tmp_path / "2.csv", add=True, model=model) == 2
    assert embedded == [second]
    rows = fold_jax.predict([second, first], library=library, model=model)
    assert [(row.fold, row.superfamily) for row in rows] == [("3.40.50", "3.40.50.300"), ("1.10.490", "1.10.490.10")]
    fold_jax.index(library, library, fold_depth=1, model=model)
    assert fold_jax.predict([second], library=library, model=model)[0].superfamily == "3.40"


def test_only_the_reference_votes_and_each_kind_of_call_has_its_calibration(model, tmp_path, monkeypatch):
    query, labels = model.embed([AMINO_ACIDS]), ["a.1.1.1", "b.2.7.1", "b.2.1.1", "b.2.1.1"]
    vectors = quantize(query + np.outer([0.5, 0.55, 0.6, 0.6], np.linalg.svd(query)[2][1]))
    write_library(library := tmp_path / "library", Points(vectors), {"label": labels}, "", model.card.fingerprint)

    def call(voting, **options):
        monkeypatch.setattr(model, "card", dataclasses.replace(model.card, calibration=never, voting=voting))
        (row,) = fold_jax.predict([AMINO_ACIDS], model=model, whole_chain=True, **options)
        return row.superfamily, row.status

    never, always = (Calibration(0, 0, 0, 0, 0, intercept) for intercept in (-9, 9))
    monkeypatch.setattr(model, "reference", Library(library))
    assert call(always) == ("b.2.7", "confident")
    assert call(None) == call(always, library=library) == ("a.1.1", "uncertain")


def test_another_models_library_is_refused_with_a_command_that_mends_it(cli, workdir, labelled, tmp_path):
    library = tmp_path / "my library"
    columns = {"id": ["a"], "sequence": ["MKVLA"], "label": ["a.1.1.1"]}
    write_library(library, Points(quantize(units(1))), columns, "older", "0123")
    search = "search", labelled, "--library", library, "--model", workdir
    status, _, message = cli(*search)
    assert status == 1 and "another model (older)" in message
    assert cli("index", labelled, "--out", library, "--add", "--model", workdir)[2] == message
    assert cli("predict", labelled, "--library", library, "--model", workdir)[2] == message
    assert cli(*shlex.split(message.partition("with: fold-jax")[2]))[0] == 0
    assert cli(*search)[1].splitlines()[1].startswith("d0\ta\t")


def test_newer_or_damaged_files_are_refused(workdir, tmp_path):
    save_file({}, tmp_path / "library", {"format": "fold_jax library", "version": "99"})
    with pytest.raises(fold_jax.FoldJaxError, match="version 99"):
        Library(tmp_path / "library")
    folder = shutil.copytree(workdir / "model", tmp_path / "model")
    (folder / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(fold_jax.FoldJaxError, match=r"weights\.safetensors: damaged"):
        fold_jax.Model(folder)


def test_a_model_refuses_another_esm(workdir, tmp_path):
    with pytest.raises(fold_jax.FoldJaxError, match="not what model"):
        fold_jax.embed(["MKV"], model=fold_jax.Model(workdir, esm=write_esm(tmp_path, seed=1)))
