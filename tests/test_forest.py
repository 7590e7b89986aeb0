import json

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import table_rows

import fold_jax
from fold_jax.fusion import protocols, sampling, trees
from fold_jax.fusion.forest import read_forest, write_forest
from fold_jax.fusion.svm import svm_scores
from fold_jax.io.fasta import read_fasta, write_fasta
from fold_jax.io.hdf5 import write_embeddings
from fold_jax.io.labels import group_numbers, read_domains
from fold_jax.io.tables import read_pairs, write_pairs


@pytest.fixture(scope="module", autouse=True)
def few_trees():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "TREES", 15)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory, labelled, model, esm_folder):
    """Two halves, as ids and as FASTA, and a forest of the first."""
    folder, records = tmp_path_factory.mktemp("forest"), read_fasta(labelled)
    for half, name in enumerate("ab"):
        write_fasta(folder / f"{name}.fa", records[half::2])
        (folder / name).write_text("\n".join(record.id for record in records[half::2]))
    fold_jax.forest(folder / "a.fa", folder / "forest", model=model, profiles=esm_folder, tracks=["pssm", "psfm"])
    return folder


def test_a_stored_forest_votes_as_scikit_learns(folder, tmp_path):
    random = np.random.default_rng(0)
    features = random.normal(size=(1200, 4)).astype(np.float32)
    features[:, 0] = 1000 + random.integers(0, 8, 1200) * np.spacing(np.float32(1000))  # no float32 lies between these
    same = (features[:, 0] > np.median(features[:, 0])) ^ (features[:, 1] > random.normal(size=1200))
    fitted = RandomForestClassifier(15, max_depth=trees.DEPTH, random_state=0).fit(features[:600], same[:600])
    write_forest(tmp_path / "f", read_forest(folder / "forest").card, trees.as_arrays(fitted))
    np.testing.assert_allclose(read_forest(tmp_path / "f").trees(features), fitted.predict_proba(features)[:, 1], 1e-5)


def test_pairs_are_sampled_by_their_rank_in_the_telling_column():
    random, folds = np.random.default_rng(0), np.arange(300) // 10
    distance = random.normal(size=(300, 300)) - 2 * (folds[:, None] == folds)
    values = np.stack([random.normal(size=(300, 300)), distance, np.ones((300, 300))], axis=2)
    allowed = (random.random((300, 300)) < 0.9) & ~np.eye(300, dtype=bool)
    pairs = sampling.sample_pairs(lambda pairs: values[*pairs.T], allowed, folds)
    assert allowed[*pairs.T].all()
    ranks = np.where(allowed, distance, np.inf).argsort(axis=1).argsort(axis=1)[*pairs.T] + 1
    expected = np.minimum(1, sampling.NEAREST / np.arange(1, 201))
    np.testing.assert_allclose(np.bincount(ranks)[1:201] / 300, expected, atol=0.1)


def test_ten_fold_leaks_through_the_mirrored_pair_alone(monkeypatch):
    monkeypatch.setattr(trees, "LEAF", 2)
    random, folds = np.random.default_rng(0), np.arange(24) // 6
    noise, same = random.normal(size=(24, 24, 5)).astype(np.float32), folds[:, None] == folds

    def lead(features):
        scores = protocols.ten_fold(features, folds)
        return scores[same & ~np.eye(24, dtype=bool)].mean() - scores[~same].mean()

    assert abs(lead(noise)) < 0.05 and lead(noise + noise.transpose(1, 0, 2)) > 0.15


def test_a_half_is_scored_without_its_labels(monkeypatch):
    monkeypatch.setattr(trees, "LEAF", 2)
    features, folds = np.random.default_rng(0).normal(size=(20, 20, 3)).astype(np.float32), np.arange(20) % 3
    train, test = np.arange(12), np.arange(12, 20)
    hidden = np.where(np.arange(20) < 12, folds, 0)
    np.testing.assert_array_equal(*(protocols.forest_scores(features, known, train, test) for known in (folds, hidden)))


def test_a_forest_finds_in_a_table_what_no_ranking_by_a_column_does(cli, labelled, folder, tmp_path):
    domains, random = read_domains(labelled), np.random.default_rng(0)
    ids, folds = [domain.id for domain in domains], group_numbers([domain.label for domain in domains], "fold")
    pairs = np.argwhere(~np.eye(len(ids), dtype=bool))
    sign, same = random.choice([-1, 1], len(pairs)), sampling.same_fold(folds, pairs)
    values = np.stack([random.normal(same / 2), sign * ~same], axis=1)
    write_pairs(tmp_path / "both", ids, ["x", "y"], [(pairs, values)])
    write_pairs(tmp_path / "turned", ids, ["z", "y", "x"], [(pairs, np.column_stack([sign * 0, values[:, ::-1]]))])
    write_pairs(tmp_path / "one", ids, ["y"], [(pairs, values[:, 1:])])
    assert (
        cli("forest", folder / "a.fa", "--templates", labelled, "--scores", tmp_path / "both", "--out", tmp_path / "f")[
            0
        ]
        == 0
    )
    common = "evaluate", "--labels", labelled, "--halves", f"{folder}/a,{folder}/b", "--json", "--scores"
    for *method, least, most in [
        (tmp_path / "one", 0, 40),
        (tmp_path / "both", "--fusion=forest", 99, 100),
        (tmp_path / "turned", "--forest", tmp_path / "f", 99, 100),
    ]:
        results = json.loads(cli(*common, *method)[1])
        assert least <= results["fold"]["top1"] <= most and least <= results["two_fold"]["accuracy"] <= most
    assert "needs the column x" in cli(*common, tmp_path / "one", "--forest", tmp_path / "f")[2]


def test_a_constant_score_earns_chance(labelled, folder, tmp_path):
    ids, pairs = [record.id for record in read_fasta(labelled)], np.argwhere(np.tri(120, k=-1))
    write_pairs(tmp_path / "s", ids, ["score"], [(pairs, np.ones((len(pairs), 1)))])
    for fusion in None, "forest":
        results = fold_jax.evaluate(labelled, scores=tmp_path / "s", halves=[folder / "a", folder / "b"], fusion=fusion)
        assert results["two_fold"]["accuracy"] == pytest.approx(25)
    results = fold_jax.evaluate(labelled, scores=tmp_path / "s")
    chances = [100 * 2 / 119, 100 * 12 / 117, 100 * 15 / 105]  # the positives among the templates that are ranked
    assert [results[level]["top1"] for level in ("family", "superfamily", "fold")] == pytest.approx(chances)


def test_a_stored_forest_takes_a_model_or_its_embeddings(model, folder, tmp_path):
    fold_jax.embed(folder / "b.fa", tmp_path / "e.h5", model=model)
    by_model = fold_jax.evaluate(folder / "b.fa", forest=folder / "forest", model=model)
    by_file = fold_jax.evaluate(folder / "b.fa", forest=folder / "forest", embeddings=tmp_path / "e.h5")
    assert by_model["fold"]["top1"] == pytest.approx(by_file["fold"]["top1"], abs=3) and by_model["fold"]["top1"] > 80


def test_search_ranks_its_best_hits_by_the_forest(cli, model, workdir, esm_folder, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("fold_jax.workflows.search.RERANKED", 20)
    queries, templates = read_fasta(folder / "b.fa")[::12], read_fasta(folder / "a.fa")
    write_fasta(tmp_path / "in.fa", queries)
    write_fasta(tmp_path / "all.fa", queries + templates)
    fold_jax.index(folder / "a.fa", tmp_path / "library", model=model)
    fold_jax.pairs(tmp_path / "all.fa", tmp_path / "pairs", model=model, profiles=esm_folder, tracks=["pssm", "psfm"])
    positions = {record.id: position for position, record in enumerate(queries + templates)}
    table, forest = read_pairs(tmp_path / "pairs", positions), read_forest(folder / "forest")
    search = "search", tmp_path / "in.fa", "--library", tmp_path / "library", "--model", workdir, "--precision=float32"
    plain = table_rows(cli(*search, "--top_k=20")[1])
    pairs = np.array([[positions[row["query"]], positions[row["target"]]] for row in plain])
    votes = forest.trees(table.scores_of(pairs).astype(np.float32))
    expected = dict(zip(((row["query"], row["target"]) for row in plain), votes, strict=True))
    rows = table_rows(cli(*search, "--top_k=18", "--forest", folder / "forest")[1])
    scores = [float(row["score"]) for row in rows]
    assert scores == pytest.approx([expected[row["query"], row["target"]] for row in rows], abs=1e-3)
    assert scores == pytest.approx(-np.sort(-votes.reshape(-1, 20))[:, :18].ravel(), abs=1e-3) and np.ptp(scores) > 0.3


def test_the_svm_is_fitted_on_each_half_with_a_view_for_each_file(cli, labelled, folder, tmp_path):
    domains, random = read_domains(labelled), np.random.default_rng(0)
    labels = [domain.label for domain in domains]
    folds = group_numbers(labels, "fold")
    views = [np.float32(np.eye(6)[folds] + random.normal(0, 0.6, (120, 6))) for _ in range(2)]
    for name, view in zip("xy", views, strict=True):
        write_embeddings(tmp_path / name, [domain.id for domain in domains], view, {})
    halves = np.arange(0, 120, 2), np.arange(1, 120, 2)
    calls = [
        (folds[train][svm_scores(views, labels, train, test).argmax(1)], test) for train, test in (halves, halves[::-1])
    ]
    expected = 100 * np.mean([called == folds[test] for called, test in calls])
    arguments = "--labels", labelled, "--halves", f"{folder}/a,{folder}/b", "--embeddings", f"{tmp_path}/x,{tmp_path}/y"
    (row,) = table_rows(cli("evaluate", "--fusion=svm", *arguments)[1])
    assert row["level"] == "two_fold" and float(row["top1"]) == pytest.approx(expected, abs=0.06) and 40 < expected < 99


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate --labels a.fa --fusion svm --embeddings e.h5", "needs halves"),
        ("evaluate --labels a.fa --fusion forest", "at least one of"),
        ("evaluate --labels a.fa --scores s --tracks pssm", "takes tracks only with"),
        ("evaluate --labels a.fa --forest a.fa --scores s", "a.fa: not a fold_jax forest"),
        ("evaluate --labels a.fa --forest forest --embeddings e.h5", "needs the column cosine_"),
        ("evaluate --labels a.fa --forest forest --model MODEL --tracks pssm", "keeps the tracks"),
        ("forest a.fa --out a.fa --model MODEL", "is an input too"),
        ("forest a.fa --out o --model MODEL --models MODEL", "are of one model"),
        ("pairs a.fa --out o --tracks contacts", "no track or source 'contacts'"),
        ("pairs a.fa --out o --source files", "--profiles"),
        ("search a.fa --library o --model MODEL --store s", "only with a forest"),
    ],
)
def test_a_mistake_is_one_line(command, cause, cli, workdir, folder, monkeypatch):
    monkeypatch.chdir(folder)
    status, out, message = cli(*(workdir if word == "MODEL" else word for word in command.split()))
    assert (status, out, message.count("\n")) == (1, "", 1) and cause in message and not (folder / "o").exists()
