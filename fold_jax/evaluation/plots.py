"""The papers' figures. Each function draws one panel from arrays, and touches no state of pyplot's."""

import collections
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch
from scipy.cluster import hierarchy
from sklearn.manifold import TSNE

from fold_jax.evaluation.ranking import cosine_scores
from fold_jax.evaluation.separation import separation
from fold_jax.io.names import BUILT_IN

_TAB20 = matplotlib.colormaps["tab20"](np.r_[0:14:2, 16:20:2, 1:14:2, 17:20:2])  # dark ones first; grey means "other"
COLORS = [tuple(color) for color in _TAB20]
_BINS = np.linspace(-1, 1, 101)
_BLOCK = 2**22  # cosines held at once
_POINTS = 200  # of a training curve


def largest_groups(groups: np.ndarray, count: int) -> list[str]:
    """The `count` commonest, the largest first."""
    return [group for group, _ in collections.Counter(groups.tolist()).most_common(count)]


def _caption(group: str, groups: np.ndarray) -> str:
    return f"{group} {BUILT_IN.get(group, '')[:28]}".strip() + f" ({(groups == group).sum()})"


def curves(panel: SubFigure, stages: Mapping[str, Mapping[str, Mapping[int, float]]]) -> None:
    """A column for each stage's scalars: the loss above, and accuracy in training and validation below."""
    grid = panel.subplots(2, len(stages), sharex="col", squeeze=False)
    for (stage, scalars), (upper, lower) in zip(stages.items(), grid.T, strict=True):
        for axes, tag in (upper, "train/loss"), (lower, "train/accuracy"):
            points = np.array(sorted(scalars[tag].items()))
            means = [chunk.mean(0) for chunk in np.array_split(points, min(_POINTS, len(points)))]
            axes.plot(*np.transpose(means), color="0.3", label="training batches")
        for tag in (tag for tag in scalars if tag.startswith("valid/")):
            lower.plot(*np.transpose(sorted(scalars[tag].items())), "o-", markersize=3, label=tag.replace("/", ", "))
        upper.set(title=stage, ylabel="loss", ylim=(0, None))
        lower.set(xlabel="step", ylabel="top-1 (%)", ylim=(0, 100))
        lower.legend(fontsize="small")


def margins(panel: SubFigure, rows: Sequence[tuple[str, float | None, float, float]]) -> None:
    """Figure 3, from rows of series, margin, accuracy and error. A row without a margin is a level line."""
    axes = panel.subplots()
    for number, series in enumerate(dict.fromkeys(row[0] for row in rows)):
        margin, accuracy, error = np.array([row[1:] for row in rows if row[0] == series], float).T
        if np.isnan(margin).all():
            axes.axhline(accuracy[0], color="0.3", linestyle="-.", label=series)
            axes.axhspan(accuracy[0] - error[0], accuracy[0] + error[0], color="0.3", alpha=0.1, linewidth=0)
        else:
            order, color = margin.argsort(), f"C{number}"
            axes.errorbar(margin[order], accuracy[order], error[order], fmt="o-", color=color, capsize=3, label=series)
    axes.set(xlabel="margin m", ylabel="cross-validation accuracy (%)")
    panel.legend(loc="outside lower center", ncols=2, fontsize="small", frameon=False)


def pair_counts(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """[2, bin]: histograms of the cosines of all pairs from different groups, and from the same."""
    scores, numbers = cosine_scores(vectors), np.unique(groups, return_inverse=True)[1]
    everyone, counts = np.arange(len(vectors)), np.zeros((2, len(_BINS) - 1), int)
    for rows in np.array_split(everyone, 1 + len(vectors) ** 2 // _BLOCK):
        block, later, same = scores(rows).clip(-1, 1), rows[:, None] < everyone, numbers[rows, None] == numbers
        counts += [np.histogram(block[later & kind], len(_BINS) - 1, (-1, 1))[0] for kind in (~same, same)]
    return counts


def _histograms(axes: Axes, counts: np.ndarray, names: Sequence[str]) -> None:
    for count, name, color in zip(counts, names, ("C0", "C1"), strict=True):
        if total := count.sum():
            axes.stairs(count / total, _BINS, fill=True, alpha=0.6, color=color, label=f"{name} ({total:,} pairs)")
    axes.set(xlabel="cosine", ylabel="share of the group's pairs", xlim=(-1, 1))
    axes.margins(y=0.3)
    axes.legend(fontsize="small", loc="upper left")


def cosines(panel: SubFigure, vectors: np.ndarray, folds: np.ndarray) -> None:
    """Figure 4."""
    _histograms(panel.subplots(), pair_counts(vectors, folds), ("other fold", "same fold"))


def prototypes(panel: SubFigure, vectors: np.ndarray, classes: np.ndarray) -> None:
    """The cosines between prototypes, within and between structural classes, under the measures of `separation`."""
    axes, figures = panel.subplots(), separation(vectors, classes)
    _histograms(axes, pair_counts(vectors, classes), ("between classes", "within a class"))
    summary = (
        "nearest {nearest_angle:.1f}°, within classes {within_classes:.1f}°, between {between_classes:.1f}°\n"
        "angular Fisher score {angular_fisher_score:.2f}"
    )
    axes.set_title(summary.format(**figures), fontsize="small")


def embedding_map(panel: SubFigure, vectors: np.ndarray, folds: np.ndarray, shown: Sequence[str]) -> None:
    """t-SNE of all the vectors by cosine, with the folds `shown` in colour."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)  # so that distance ranks as the cosine does
    points = TSNE(perplexity=min(30, (len(units) - 1) / 3), random_state=0).fit_transform(units)
    axes, size = panel.subplots(), np.clip(16_000 / len(points), 2, 30)
    for number, fold in enumerate(shown):
        (x, y), marker = points[folds == fold].T, "o^s"[number % 3]
        axes.scatter(x, y, size, [COLORS[number]], marker=marker, linewidths=0, zorder=2, label=_caption(fold, folds))
    if (rest := ~np.isin(folds, shown)).any():
        axes.scatter(
            points[rest, 0], points[rest, 1], size / 2, color="0.82", linewidths=0, label=f"other ({rest.sum():,})"
        )
    axes.set(xticks=[], yticks=[], xlabel="t-SNE of the embeddings")
    scale = (30 / size) ** 0.5
    panel.legend(loc="outside right center", title="fold (domains)", fontsize="small", frameon=False, markerscale=scale)


def _tree(axes: Axes, vectors: np.ndarray, metric: str, orientation: str) -> np.ndarray:
    """Draws an average-linkage dendrogram, and gives the order of its leaves from the top or the left."""
    links = hierarchy.linkage(vectors, "average", metric)
    order = hierarchy.leaves_list(links)
    # SciPy's own drawing recurses, which a long chain of merges takes past Python's limit.
    places, heights, lines = list(np.argsort(order) + 0.5), [0.0] * len(order), []
    for (first, second), height in zip(links[:, :2].astype(int), links[:, 2], strict=True):
        lines += [(places[first], heights[first]), (places[first], height), (places[second], height)]
        lines += [(places[second], heights[second]), (np.nan, np.nan)]
        places.append((places[first] + places[second]) / 2)
        heights.append(height)
    along, up = np.transpose(lines)
    if orientation == "left":
        axes.plot(-up, along, color="0.3", linewidth=0.5)
        axes.set(ylim=(len(order), 0), xmargin=0.01)
    else:
        axes.plot(along, up, color="0.3", linewidth=0.5)
        axes.set(xlim=(0, len(order)), ymargin=0.01)
    axes.set_axis_off()
    return order


def _clustered(panel: SubFigure, vectors: np.ndarray, folds: np.ndarray, shown: Sequence[str], features: bool) -> None:
    """A row for each domain of the folds `shown`, beside their tree and a strip of their folds' colours."""
    vectors, folds = vectors[(kept := np.isin(folds, shown))], folds[kept]
    layout = [[".", ".", "top", "."], ["tree", "strip", "matrix", "bar"]][not features :]
    spacing = {"width_ratios": (4, 0.8, 24, 0.6), "height_ratios": (1, 7)[not features :], "wspace": 0, "hspace": 0}
    axes = panel.subplot_mosaic(layout, gridspec_kw=spacing)  # type: ignore[arg-type]
    order = _tree(axes["tree"], vectors, "cosine", "left")
    if features:
        scores = (vectors - vectors.mean(0)) / np.maximum(vectors.std(0), 1e-12)
        matrix = scores[order][:, _tree(axes["top"], scores.T, "euclidean", "top")]
        limit, columns, unit = 3, f"{vectors.shape[1]:,} features", "standard deviations from the feature's mean"
    else:
        matrix = cosine_scores(vectors[order])(np.arange(len(order)))
        limit, columns, unit = 1, f"{len(order):,} domains, in the order of the rows", "cosine"
    image = axes["matrix"].imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    axes["matrix"].set(xticks=[], yticks=[], xlabel=columns)
    panel.colorbar(image, cax=axes["bar"], label=unit)
    numbers = [[shown.index(fold)] for fold in folds[order]]
    axes["strip"].imshow(np.array(COLORS)[numbers], aspect="auto", interpolation="nearest")
    axes["strip"].set_axis_off()
    handles = [Patch(color=color, label=_caption(fold, folds)) for fold, color in zip(shown, COLORS, strict=False)]
    panel.legend(handles=handles, loc="outside right center", title="fold (domains)", fontsize="small", frameon=False)


def heatmap(panel: SubFigure, vectors: np.ndarray, folds: np.ndarray, shown: Sequence[str]) -> None:
    """The cosines between domains, clustered."""
    _clustered(panel, vectors, folds, shown, features=False)


def bicluster(panel: SubFigure, vectors: np.ndarray, folds: np.ndarray, shown: Sequence[str]) -> None:
    """DeepSVM-fold's Figure 4: domains by features, each clustered."""
    _clustered(panel, vectors, folds, shown, features=True)
