"""The shipped models, on real proteins. These tests download ESM-2 150M and 35M."""

import numpy as np
import pytest
from support import ROOT, cosine, table_rows

import fold_jax
from fold_jax.io.fasta import read_fasta

EXAMPLES = ROOT / "examples/proteins.fa"
GLOBIN, UBIQUITIN, LYSOZYME, THIOREDOXIN = (record.sequence for record in read_fasta(EXAMPLES)[:4])


@pytest.fixture(scope="module", params=["base", "fast"])
def shipped(request):
    return fold_jax.Model(request.param)


def test_all_that_ships_is_under_30_mb():
    assert sum(path.stat().st_size for path in ROOT.glob("fold_jax/pretrained/*/*")) < 30e6


@pytest.mark.parametrize(("choice", "confident"), [([], 8), (["--model", "fast"], 7)])
def test_the_demo_names_the_right_folds(cli, choice, confident):
    status, table, _ = cli("predict", EXAMPLES, *choice)
    assert status == 0
    assert table.split("\n")[0].split() == [
        *("query", "start", "end", "fold", "fold_name", "probability"),
        *("superfamily", "superfamily_name", "score", "status"),
    ]
    rows = table_rows(table)
    assert [row["fold"] for row in rows] == ["a.1", "d.15", "d.2", "c.47", "c.1", "b.1", "c.37", "d.22"]
    assert [row["status"] for row in rows].count("confident") >= confident


def test_the_fast_path_is_close_to_float32(shipped):
    models = (fold_jax.Model(shipped.name, precision=kind) for kind in ("float32", "bfloat16"))
    assert cosine(*(fold_jax.embed([GLOBIN, UBIQUITIN], model=model) for model in models)).min() > 0.999


def test_a_fusion_is_split_unless_asked_not_to(shipped):
    parts = THIOREDOXIN, UBIQUITIN, GLOBIN
    rows = fold_jax.predict(["".join(parts)], model=shipped)
    assert [row.fold for row in rows] == ["c.47", "d.15", "a.1"]
    np.testing.assert_allclose([row.end for row in rows], np.cumsum(list(map(len, parts))), atol=16)
    (whole,) = fold_jax.predict(["".join(parts)], model=shipped, whole_chain=True)
    assert (whole.start, whole.end) == (1, rows[-1].end)


def test_sequences_without_a_fold_are_uncertain(shipped):
    shuffled = "".join(np.random.default_rng(0).permutation(list(LYSOZYME)))
    rows = fold_jax.predict([shuffled, "Q" * 80, "GGGGS" * 20, "EAAAK" * 16, "X" * 50, "M", "BJOUZ"], model=shipped)
    assert {row.status for row in rows} == {"uncertain"} and all(row.fold for row in rows)


def test_a_small_library_is_not_confident_of_what_it_lacks(shipped, tmp_path):
    (tmp_path / "mine.fa").write_text(f">g globin\n{GLOBIN}\n")
    fold_jax.index(tmp_path / "mine.fa", tmp_path / "library", model=shipped)
    rows = fold_jax.predict([GLOBIN[5:], UBIQUITIN], library=tmp_path / "library", model=shipped)
    assert [(row.fold, row.status) for row in rows] == [("globin", "confident"), ("globin", "uncertain")]
