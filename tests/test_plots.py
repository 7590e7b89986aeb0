import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics.pairwise import cosine_similarity
from tensorboardX import SummaryWriter

import fold_jax
from fold_jax.evaluation import plots
from fold_jax.io.events import read_scalars
from fold_jax.io.hdf5 import write_embeddings

FOLDS = np.repeat(["a.1", "a.2", "b.1"], [9, 7, 5])
SWEEP = """loss\tactivation\tscale\tmargin\taccuracy\terror\tseen_accuracy
softmax\tsigmoid\t\t\t40.0\t1.0\t44.0
lmcl\ttanh\t30.0\t0.6\t52.0\t1.0\t56.0
lmcl\ttanh\t30.0\t0.2\t50.0\t1.0\t54.0
"""


@pytest.fixture
def embedded(tmp_path):
    """Vectors around a center for each fold, their file, and that of their labels."""
    random = np.random.default_rng(0)
    vectors = np.float32(random.normal(size=(3, 12)).repeat([9, 7, 5], axis=0) + random.normal(0, 0.2, (21, 12)))
    ids = [f"d{number}" for number in range(21)]
    write_embeddings(tmp_path / r"$\e$.h5", ids, vectors, {})  # not valid as mathematics
    (tmp_path / "l.fa").write_text("".join(f">{name} {fold}.1.1\nMKV\n" for name, fold in zip(ids, FOLDS, strict=True)))
    return vectors, tmp_path / r"$\e$.h5", tmp_path / "l.fa"


def test_histograms_count_each_pair_once(embedded, monkeypatch):
    monkeypatch.setattr(plots, "_BLOCK", 100)
    cosine, pairs = cosine_similarity(embedded[0]), list(itertools.combinations(range(21), 2))
    groups = [[cosine[i, j] for i, j in pairs if (FOLDS[i] == FOLDS[j]) == same] for same in (False, True)]
    expected = [np.histogram(group, 100, (-1, 1))[0] for group in groups]
    np.testing.assert_array_equal(plots.pair_counts(embedded[0], FOLDS), expected)


def test_clustered_plots_show_the_data_in_the_trees_order(embedded):
    vectors, source, labels = embedded
    order = hierarchy.dendrogram(hierarchy.linkage(vectors, "average", "cosine"), no_plot=True)["leaves"]

    def images(kind):
        return [image.get_array() for axes in fold_jax.plot(kind, source, labels=labels).axes for image in axes.images]

    strip, matrix = images("heatmap")
    np.testing.assert_array_equal(strip[:, 0], np.repeat(plots.COLORS[:3], [9, 7, 5], axis=0)[order])
    np.testing.assert_allclose(matrix, cosine_similarity(vectors[order]), atol=1e-5)
    scores = (vectors - vectors.mean(0)) / vectors.std(0)
    np.testing.assert_allclose(np.sort(images("bicluster")[1]), np.sort(scores[order]), atol=1e-5)


def test_the_map_keeps_folds_together_and_a_notebook_can_show_it(embedded):
    figure = fold_jax.plot("map", embedded[1], labels=embedded[2], folds=["B_1", "a.1"])
    groups = [np.asarray(points.get_offsets()) for points in figure.axes[0].collections]
    assert list(map(len, groups)) == [5, 9, 7]
    centers = np.array([group.mean(0) for group in groups])
    for number, group in enumerate(groups):
        assert (np.linalg.norm(group[:, None] - centers, axis=2).argmin(1) == number).all()
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(("suffix", "start"), [("PNG", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_the_verb_writes_the_format_of_the_name(suffix, start, cli, embedded, tmp_path):
    assert cli("plot", "cosines", embedded[1], "--labels", embedded[2], "--out", tmp_path / f"f.{suffix}")[0] == 0
    assert (tmp_path / f"f.{suffix}").read_bytes().startswith(start)


def test_a_sweep_is_drawn_by_margin_from_a_table_saved_by_a_spreadsheet(tmp_path):
    (tmp_path / "t.csv").write_text("\ufeffMy sweep\r\n\r\n" + SWEEP.replace("\t", ";"), encoding="utf-8")
    level, curve = fold_jax.plot("sweep", tmp_path / "t.csv").axes[0].lines[:2]
    assert (list(level.get_ydata()), curve.get_xydata().tolist()) == ([40, 40], [[0.2, 50], [0.6, 52]])
    (tmp_path / "t.csv").write_text(SWEEP.replace("\t", ";").replace(".", ","))
    with pytest.raises(fold_jax.FoldJaxError, match=r"t\.csv: line 2: .* decimal points"):
        fold_jax.plot("sweep", tmp_path / "t.csv")


def test_curves_follow_a_resumed_run_that_is_still_writing(tmp_path):
    for suffix, steps, value in ("a", (1, 2, 3), 5), ("b", (3, 4, 5), 7):
        with SummaryWriter(str(tmp_path / "metrics/lmcl"), filename_suffix=suffix) as writer:
            for step, tag in itertools.product(steps, ("train/accuracy", "train/loss")):
                writer.add_scalar(tag, value, step)
    last = max((tmp_path / "metrics/lmcl").iterdir())
    last.write_bytes(last.read_bytes()[:-10])
    assert read_scalars(tmp_path / "metrics/lmcl")["train/loss"] == {1: 5, 2: 5, 3: 7, 4: 7}
    assert fold_jax.plot("curves", tmp_path).axes[0].lines[0].get_ydata().tolist() == [5, 5, 7, 7]


def test_prototypes_are_matched_with_the_sorted_folds(embedded, tmp_path):
    np.save(tmp_path / "p.npy", [[1, 0], [0, 1], [-1, 0]])
    title = fold_jax.plot("prototypes", tmp_path / "p.npy", labels=embedded[2]).axes[0].get_title()
    assert "within classes 90.0°, between 135.0°" in title
    np.save(tmp_path / "p.npy", np.eye(4))
    with pytest.raises(fold_jax.FoldJaxError, match=r"has 4 prototypes, but .*l\.fa has 3 folds"):
        fold_jax.plot("prototypes", tmp_path / "p.npy", labels=embedded[2])


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("pie", {}, "the kinds are"),
        ("map", {"labels": None}, "needs labels"),
        ("map", {"folds": ["z.9"]}, "has no fold z.9"),
        ("map", {"out": "f.jpeg"}, "must end in"),
        ("curves", {}, "has no metrics"),
    ],
)
def test_mistakes_are_named(kind, options, message, embedded):
    with pytest.raises(fold_jax.FoldJaxError, match=message):
        fold_jax.plot(kind, embedded[1], **{"labels": embedded[2]} | options)
