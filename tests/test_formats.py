"""What earlier releases stored, opened by this one. tests/fixtures/make.py wrote the files and the results."""

import contextlib
import dataclasses
import functools
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from fixtures.make import OVERRIDES
from support import ROOT, train_arguments

import fold_jax
from fold_jax.features.store import FeatureStore
from fold_jax.io.fasta import read_fasta
from fold_jax.training.checkpoints import open_checkpoints, restore

TRAIN = [*train_arguments("run", OVERRIDES), "--store", "store"]
PREDICT = ["predict", "templates.fa", "--library", "library", "--model", "run"]
RERANK = ["search", *PREDICT[1:], "--forest", "forest"]
CLASSIFY = ["classify", "templates.fa", "--svm", "svm"]


@pytest.fixture(autouse=True, params=["0.1.0", "0.2.0"])
def release(request, tmp_path, monkeypatch):
    """Works in a copy of a release's folder."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/fixtures" / request.param, tmp_path / "release"))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.4.0"], indirect=True)  # the last for its model format
def test_a_model_and_what_was_made_with_it_give_the_same_results():
    expected, model = json.loads(Path("expected.json").read_text()), fold_jax.Model("run", precision="float32")
    queries = expected["queries"]
    np.testing.assert_allclose(fold_jax.embed(queries, model=model), expected["embed"], atol=1e-3)
    search = functools.partial(fold_jax.search, queries, "library", model=model, top_k=2)
    verbs = {
        "predict": functools.partial(fold_jax.predict, queries, model=model),
        "search": search,
        "reranked": functools.partial(search, forest="forest", store="store"),
        "classify": functools.partial(fold_jax.classify, queries, "svm", models=model),
    }
    for verb in expected.keys() - {"queries", "embed"}:
        for row, then in zip(verbs[verb](), expected[verb], strict=True):
            then = {name: value for name, value in then.items() if not name.endswith("name")}  # names are not stored
            assert {name: dataclasses.asdict(row)[name] for name in then} == pytest.approx(then, abs=2e-3)


def test_a_runs_checkpoints_give_its_model_again(cli):
    Path("run/model").rename("released")
    assert cli(*TRAIN)[0] == 0
    assert not Path("run/metrics").exists()  # no step was taken anew
    then, now = (fold_jax.Model(folder, precision="float32") for folder in ("released", "run"))
    for name in "params", "statistics":
        np.testing.assert_equal(now.variables[name], then.variables[name])


def test_a_store_holds_what_would_be_computed_now():
    source = fold_jax.Model("run", precision="float32").source
    store, sequences = FeatureStore(source, "store"), [record.sequence for record in read_fasta("labelled.fa")]
    assert store.fill(sequences) == 0
    stored, computed = (np.concatenate(list(map(np.hstack, read(sequences[::30])))) for read in (store.read, source))
    np.testing.assert_allclose(stored, computed, rtol=2e-3, atol=2e-3)


def newer(path):
    if path.suffix == ".sqlite":
        with contextlib.closing(sqlite3.connect(path)) as index:
            index.execute("PRAGMA user_version = 9")
    else:
        path.write_bytes(path.read_bytes().replace(b'"version": "1"', b'"version": "9"').replace(b'n":"1"', b'n":"9"'))


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("command", "files", "change", "message"),
    [
        (PREDICT, "run/model/model.json", newer, "run/model: has model format version 9"),
        (PREDICT, "run/model/model.json", cut, "run/model: the model is damaged"),
        (PREDICT, "run/model/weights.*", cut, "weights.safetensors: damaged"),
        (PREDICT, "library", newer, "library: has library format version 9"),
        (PREDICT, "library", cut, "library: not a fold_jax library, or a damaged one"),
        (RERANK, "forest", newer, "forest: has forest format version 9"),
        (RERANK, "forest", cut, "forest: not a fold_jax forest, or a damaged one"),
        (CLASSIFY, "svm", newer, "svm: has svm format version 9"),
        (CLASSIFY, "svm", cut, "svm: not a fold_jax svm, or a damaged one"),
        (TRAIN, "run/run.json", newer, "run.json: has training run format version 9"),
        (TRAIN, "run/run.json", cut, "run.json: damaged"),
        (TRAIN, "run/checkpoints/softmax/*/state/d/*", cut, "softmax: checkpoint 18 is damaged"),
        (TRAIN, "store/*/index.sqlite", newer, "-v1: has feature store format version 9"),
        (TRAIN, "store/*/index.sqlite", cut, "index.sqlite: database disk image is malformed"),
        (TRAIN, "store/*/layer2*", cut, "layer2-stride8.f16: shorter than its index says"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_by_name_in_one_line(cli, command, files, change, message):
    if files in ("forest", "svm") and not Path(files).exists():
        pytest.skip(f"this release had no {files}")
    (path,) = Path().glob(files)
    change(path)
    if command is TRAIN:
        shutil.rmtree("run/model")
    status, out, errors = cli(*command)
    (line,) = (line for line in errors.splitlines() if not line.startswith("Training on"))
    assert (status, out) == (1, "") and message in line


def flip(path):
    whole = bytearray(path.read_bytes())
    whole[len(whole) // 2] ^= 1
    path.write_bytes(whole)


@pytest.mark.parametrize("release", ["0.2.0"], indirect=True)
@pytest.mark.parametrize("change", [cut, flip])
def test_damage_among_large_arrays_is_found_and_prints_nothing(change, capfd):
    """The fixture's arrays are so small that Orbax keeps them in its index."""
    state = dict(zip("abcdefghijklmnop", np.random.default_rng(0).normal(size=(16, 10_000)), strict=True))
    with open_checkpoints(Path("large")) as checkpoints:
        checkpoints.save(7, state, force=True)
        np.testing.assert_equal(restore(checkpoints, state), (7, state))
        change(max(Path("large").glob("7/state/ocdbt*/d/*"), key=lambda path: path.stat().st_size))
        with pytest.raises(fold_jax.FoldJaxError, match="large: checkpoint 7 is damaged"):
            restore(checkpoints, state)
    assert "Traceback" not in capfd.readouterr().err
