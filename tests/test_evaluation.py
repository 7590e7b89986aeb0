import gzip
import itertools
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_shared, random_sequence

import fold_jax
from fold_jax.evaluation.ranking import expected_hits, level_pairs, sensitivities, three_levels, two_halves
from fold_jax.evaluation.splits import split_domains
from fold_jax.io import downloads
from fold_jax.io.fasta import read_fasta
from fold_jax.io.labels import Domain, ancestor, read_domains

LABELS = st.lists(st.from_regex(r"a\.[1-3]\.[1-3]\.[0-3]", fullmatch=True), min_size=2, max_size=30)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), max_size=5), st.integers(0, 2), st.integers(1, 5))
def test_a_tie_earns_its_mean_over_all_orders(others, score, top):
    templates = [(score, True), *others]
    ranked = (sorted(order, key=lambda template: -template[0]) for order in itertools.permutations(templates))
    expected = np.mean([any(positive for _, positive in order[:top]) for order in ranked])
    scores, positive = (np.array([column]) for column in zip(*templates, strict=True))
    assert expected_hits(scores, positive, ~positive, top)[0] == pytest.approx(expected)


@given(LABELS, st.integers(0, 99))
def test_levels_equal_a_plain_ranking(labels, seed):
    scores = np.random.default_rng(seed).normal(size=(len(labels), len(labels)))
    results = three_levels(scores.__getitem__, labels)
    for level, closer in ("family", None), ("superfamily", "family"), ("fold", "superfamily"):
        ranks = []
        for query, label in enumerate(labels):
            ranked = [labels[t] for t in np.argsort(-scores[query]) if t != query]
            ranked = [other for other in ranked if not closer or ancestor(other, closer) != ancestor(label, closer)]
            ranks += [i for i, other in enumerate(ranked) if ancestor(other, level) == ancestor(label, level)][:1]
        assert results[level]["queries"] == len(ranks)
        for top in 1, 5:
            assert results[level][f"top{top}"] == (pytest.approx(100 * np.mean(np.less(ranks, top))) if ranks else None)


@given(LABELS, st.integers(0, 99), st.sampled_from([None, 2]))
def test_sensitivity_equals_a_walk_to_the_first_other_fold(labels, seed, step):
    scores, rows = np.random.default_rng(seed).integers(9, size=(len(labels), len(labels))), []
    for query, label in list(enumerate(labels))[::step]:
        shared = [sum(other[:end] == label[:end] for end in (3, 5, 7)) for other in labels]
        family, superfamily, fold = (sum(count >= least for count in shared) for least in (3, 2, 1))
        ranked = sorted((-scores[query, t], shared[t]) for t in range(len(labels)) if t != query)  # a tie is lost
        found = list(itertools.takewhile(bool, (count for _, count in ranked)))
        if 1 < family < superfamily < fold:
            sizes = family - 1, superfamily - family + 1, fold - superfamily + 1
            rows.append([100 * found.count(count) / size for count, size in zip((3, 2, 1), sizes, strict=True)])
    results = sensitivities(scores.__getitem__, labels, step and np.arange(0, len(labels), step)).values()
    assert {level["sensitivity_queries"] for level in results} == {len(rows)}
    assert [level["sensitivity"] for level in results] == (pytest.approx(np.mean(rows, 0)) if rows else [None] * 3)


@needs_shared
def test_sensitivity_has_the_queries_of_foldseeks_own_results():
    with gzip.open(SHARED / "foldseek/labels.tsv.gz", "rt") as table:
        labels = [line.split()[1] for line in table]
    with gzip.open(SHARED / "foldseek/foldseek_structures.rocx.gz", "rt") as published:
        queries = len(published.readlines()) - 1
    results = sensitivities(lambda rows: np.zeros((len(rows), len(labels))), labels)
    assert results["fold"] == {"sensitivity_queries": queries, "sensitivity": 0, "sensitivity_error": 0}


def test_the_bootstrap_error_is_the_binomial_one():
    labels = [f"a.{number // 100}.{number}.1" for number in range(400)]
    fold = three_levels(np.random.default_rng(0).normal(size=(400, 400)).__getitem__, labels)["fold"]
    assert fold["top1_error"] == pytest.approx(np.sqrt(fold["top1"] * (100 - fold["top1"]) / 400), rel=0.1)


def test_halves_are_searched_against_each_other_only():
    labels = ["a.1.1.1", "a.2.1.1", "a.3.1.1", "a.1.2.1", "a.2.2.1"]
    scores = np.zeros((5, 5))
    scores[0, [1, 3]], scores[1, 3], scores[3, 0] = (9, 1), 1, 1  # right, wrong, no positive; right, a tie of three
    result = two_halves(scores.__getitem__, labels, np.array([0, 1, 2]), np.array([3, 4]))
    assert result["halves"] == pytest.approx([100 / 3, 200 / 3]) and result["accuracy"] == pytest.approx(50)


@needs_shared
@pytest.mark.parametrize(("level", "queries"), [("family", 555), ("superfamily", 434), ("fold", 321)])
def test_the_positive_pairs_are_lindahls(level, queries):
    domains = read_domains(SHARED / "lindahl/lindahl.fa")
    positive, _ = level_pairs([domain.label for domain in domains], level)(np.arange(len(domains)))
    with gzip.open(SHARED / f"lindahl/{level}_pairs.txt.gz", "rt") as published:
        assert {(domains[a].id, domains[b].id) for a, b in np.argwhere(positive)} == {
            tuple(x.split()) for x in published
        }
    assert positive.any(axis=1).sum() == queries


def test_a_model_its_embeddings_and_its_scores_evaluate_alike(cli, model, workdir, labelled, tmp_path):
    ids = [record.id for record in read_fasta(labelled)]
    fold_jax.embed(labelled, tmp_path / "e.h5", model=model)
    vectors = fold_jax.embed(labelled, model=model).astype(float)
    rows = (f"{ids[a]} {ids[b]} {score}\n" for (a, b), score in np.ndenumerate(vectors @ vectors.T))
    (tmp_path / "scores").write_text("".join(rows))
    for half in 0, 1:
        (tmp_path / f"{half}.txt").write_text("\n".join(ids[half::2]))
    common = "evaluate", "--labels", labelled, "--halves", f"{tmp_path}/0.txt,{tmp_path}/1.txt", "--precision=float32"
    sources = {"model": workdir, "embeddings": f"{tmp_path}/e.h5,{tmp_path}/e.h5", "scores": tmp_path / "scores"}
    results = [json.loads(cli(*common, "--json", f"--{kind}", path)[1]) for kind, path in sources.items()]
    assert [result.pop("source").split()[0] for result in results] == list(sources)
    assert results[0] == results[1] == results[2]
    assert results[0]["two_fold"]["accuracy"] > 80 and results[0]["fold"]["top1"] > 80
    assert cli(*common, "--scores", sources["scores"])[1].splitlines()[3].startswith("fold\t120\t")


@given(LABELS, st.sampled_from(["family", "superfamily"]), st.floats(0, 0.9))
def test_a_split_keeps_groups_whole_and_every_fold_in_training(labels, level, fraction):
    domains = [Domain(str(number), "M", label) for number, label in enumerate(labels)]
    train, valid = split_domains(domains, level, fraction)
    assert sorted(train + valid, key=domains.index) == domains
    assert not {ancestor(d.label, level) for d in train} & {ancestor(d.label, level) for d in valid}
    assert {ancestor(d.label, "fold") for d in valid} <= {ancestor(d.label, "fold") for d in train}


@pytest.mark.skipif(not all(map(shutil.which, ["mmseqs", "blastp", "cd-hit-2d"])), reason="needs BUILD.md's programs")
def test_data_downloads_filters_and_splits(cli, mirror, tmp_path):
    random = np.random.default_rng(0)
    test = [random_sequence(random, 150) for _ in range(2)]
    mutant = "".join(residue if random.random() < 0.6 else "A" for residue in test[0])
    sequences = [mutant, random_sequence(random, 80) + test[1], *(random_sequence(random, 120) for _ in range(10))]
    served = {
        "scope": "".join(f">d{n} a.1.1.{n + 1} (A:) x\n{sequence.lower()}\n" for n, sequence in enumerate(sequences)),
        "lindahl": "".join(f">t{n}.1_1_{n}_1\n{sequence}\n" for n, sequence in enumerate(test)),
        "half_a": " t0.1_1_0_1\r\n",
        "half_b": "t1.1_1_1_1\r\n",
    }
    for name, text in served.items():
        (mirror / downloads.cached_path(name).name).write_text(text)
    out = tmp_path / "my data"
    status, table, _ = cli("data", "--out", out, "--valid_fraction", 0.3)
    assert status == 0 and "train.fa\t7\nvalid.fa\t3\n" in table
    assert [domain.id for domain in read_domains(out / "removed.fa")] == ["d0", "d1"]
    (tmp_path / "scores").write_text("t0 t1 1\n")
    halves = out / "half_a.txt", out / "half_b.txt"
    assert fold_jax.evaluate(out / "test.fa", scores=tmp_path / "scores", halves=halves)["two_fold"]["accuracy"] == 100
