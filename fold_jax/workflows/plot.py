"""`plot`: the papers' figures, from the files that the other verbs leave."""

import functools
import io
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure, SubFigure

from fold_jax.errors import FoldJaxError
from fold_jax.evaluation import plots
from fold_jax.evaluation.separation import structural_classes
from fold_jax.io.events import read_scalars
from fold_jax.io.files import PathLike, atomic, protect_inputs, require_writable, several
from fold_jax.io.hdf5 import read_embeddings
from fold_jax.io.labels import folds_of, read_labelled
from fold_jax.io.tables import positions_of, read_rows

Panel = tuple[str, Callable[[SubFigure], None]]  # a title, and what draws it
_INCHES = {
    "curves": (9, 5.5),
    "sweep": (5.5, 4.5),
    "prototypes": (5, 3.8),
    "cosines": (5, 3.6),
    "map": (7.5, 5.5),
    "heatmap": (9, 6.2),
    "bicluster": (10, 6.2),
}
_FOLDS_SHOWN = {"map": 15, "heatmap": 12, "bicluster": 4}
_MOST_DOMAINS = {"cosines": 100_000, "map": 50_000, "heatmap": 5000, "bicluster": 5000}
_MOST_PANELS, _MOST_AXIS = 24, 10_000  # the second is of prototypes, and of a bicluster's features
_FORMATS = (".png", ".svg", ".pdf")
_SWEEP_HEADER = ["loss", "activation", "scale", "margin", "accuracy", "error"]


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain Figure only once pyplot has been used."""
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def _titles(sources: Sequence[PathLike]) -> list[str]:
    """What tells the paths apart."""
    paths = [Path(source).absolute() for source in sources]
    common = os.path.commonpath([path.parent for path in paths])
    return [str((path if path.is_dir() else path.with_suffix("")).relative_to(common)) for path in paths]


def _refuse_over(most: int, count: int, what: str, path: PathLike | None) -> None:
    if count > most:
        raise FoldJaxError(f"{path}: {count:,} {what} are too many for this plot, which takes {most:,}")


def _stages(workdir: PathLike) -> dict[str, dict]:
    folders = sorted(Path(workdir).glob("metrics/*"), key=lambda folder: (folder.name != "softmax", folder.name))
    stages = {folder.name: scalars for folder in folders if "train/accuracy" in (scalars := read_scalars(folder))}
    if not stages:
        raise FoldJaxError(f"{workdir}: has no metrics; name a workdir of `fold-jax train`")
    return stages


def _sweep_rows(table: PathLike) -> list[tuple[str, float | None, float, float]]:
    rows, columns = [], 0
    for number, cells in read_rows(table):
        if [cell.lower() for cell in cells[: len(_SWEEP_HEADER)]] == _SWEEP_HEADER:
            columns = len(cells)
        elif columns:
            softmax = cells[0].lower() == "softmax"  # whose scale and margin are empty cells
            try:
                if len(cells) != columns - 2 * softmax:
                    raise ValueError
                scale, margin = (None, None) if softmax else map(float, cells[2:4])
                accuracy, error = map(float, cells[2:4] if softmax else cells[4:6])
                if not 0 <= error <= 100 or not 0 <= accuracy <= 100:
                    raise ValueError
            except ValueError:
                raise FoldJaxError(f"{table}: line {number}: expected a row of `sweep`, with decimal points") from None
            rows.append((", ".join(cells[:2]) + ("" if softmax else f", s = {scale:g}"), margin, accuracy, error))
    if not rows:
        raise FoldJaxError(f"{table}: not a table of `fold-jax sweep`, which starts `{' '.join(_SWEEP_HEADER)}`")
    return rows


def _read_folds(labels: PathLike) -> tuple[list[str], np.ndarray]:
    """Ids and folds."""
    domains = read_labelled(labels)
    return [domain.id for domain in domains], np.array(folds_of([domain.label for domain in domains]))


def _prototype_panels(sources: Sequence[PathLike], labels: PathLike) -> Iterator[Panel]:
    from fold_jax.workflows.prototypes import read_matrix, stage_weights  # the other plots need no JAX

    classes = structural_classes(np.unique(_read_folds(labels)[1]).tolist())
    _refuse_over(_MOST_AXIS, len(classes), "folds", labels)
    if not 1 < len(set(classes)) < len(classes):
        raise FoldJaxError(f"{labels}: needs two structural classes, and two folds in one of them")
    for title, source in zip(_titles(sources), sources, strict=True):
        for stage, matrix in (stage_weights(source) if Path(source).is_dir() else {"": read_matrix(source)}).items():
            if len(matrix) != len(classes):
                raise FoldJaxError(f"{source}: has {len(matrix):,} prototypes, but {labels} has {len(classes):,} folds")
            yield f"{title} {stage}".strip(), functools.partial(plots.prototypes, vectors=matrix, classes=classes)


def _shown_folds(kind: str, named: Sequence[str], folds: np.ndarray, labels: PathLike) -> list[str]:
    known = set(folds.tolist())
    shown = list(dict.fromkeys(name if name in known else name.lower().replace("_", ".") for name in named))
    if unknown := [name for name in shown if name not in known]:
        raise FoldJaxError(f"{labels}: has no fold {unknown[0]}")
    _refuse_over(len(plots.COLORS), len(shown), "folds", "folds")
    return shown or plots.largest_groups(folds, _FOLDS_SHOWN[kind])


def _embedding_panels(
    kind: str, sources: Sequence[PathLike], labels: PathLike, named: Sequence[str]
) -> Iterator[Panel]:
    ids, folds = _read_folds(labels)
    positions_of(ids, labels)  # refuses an id that repeats
    shown = {} if kind == "cosines" else {"shown": _shown_folds(kind, named, folds, labels)}
    drawn = np.isin(folds, shown["shown"]).sum() if kind in ("heatmap", "bicluster") else len(ids)
    _refuse_over(_MOST_DOMAINS[kind], drawn, "domains", labels)
    if drawn < 3:
        raise FoldJaxError(f"{labels}: this plot needs at least 3 domains")
    draw = getattr(plots, "embedding_map" if kind == "map" else kind)
    for title, source in zip(_titles(sources), sources, strict=True):
        vectors = read_embeddings(source, ids)
        if vectors.shape[1] < 2 or (vectors == vectors[0]).all():
            raise FoldJaxError(f"{source}: needs vectors that differ, of at least 2 numbers")
        if kind == "bicluster":
            _refuse_over(_MOST_AXIS, vectors.shape[1], "features", source)
        yield title, functools.partial(draw, vectors=vectors, folds=folds, **shown)


def _panels(kind: str, sources: Sequence[PathLike], labels: PathLike | None, folds: Sequence[str]) -> list[Panel]:
    if folds and kind not in _FOLDS_SHOWN:
        raise FoldJaxError(f"plot {kind} takes no folds; they are for: {', '.join(_FOLDS_SHOWN)}")
    titled = zip(_titles(sources), sources, strict=True)
    if kind == "curves":
        return [(title, functools.partial(plots.curves, stages=_stages(source))) for title, source in titled]
    if kind == "sweep":
        return [(title, functools.partial(plots.margins, rows=_sweep_rows(source))) for title, source in titled]
    if not labels:
        raise FoldJaxError(f"plot {kind} needs labels: a FASTA file with headers like `>id a.1.1.2`")
    if kind == "prototypes":
        return list(_prototype_panels(sources, labels))
    return list(_embedding_panels(kind, sources, labels, folds))


def plot(
    kind: str,
    sources: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    folds: Sequence[str] = (),
) -> Figure:
    """A figure with a panel for each source, also saved to `out` as PNG, SVG or PDF.

    `curves` takes workdirs, `sweep` tables of that verb, and `prototypes` workdirs or `.npy` matrices. `cosines`,
    `map`, `heatmap` and `bicluster` take HDF5 embeddings. All but the first two need `labels`. The last three
    colour `folds`, by default the largest.
    """
    sources = several(sources)
    if kind not in _INCHES:
        raise FoldJaxError(f"no plot {kind!r}; the kinds are: {', '.join(_INCHES)}")
    if not 1 <= len(sources) <= _MOST_PANELS:
        raise FoldJaxError(f"a plot takes 1 to {_MOST_PANELS} sources, not {len(sources)}")
    if out and Path(out).suffix.lower() not in _FORMATS:
        raise FoldJaxError(f"{out}: a plot's name must end in one of: {', '.join(_FORMATS)}")
    protect_inputs([out], [labels, *sources])
    require_writable(out)
    panels = _panels(kind, sources, labels, folds)
    width, height = _INCHES[kind]
    rows = math.ceil(len(panels) / (3 if width < 6 else 2))
    columns = math.ceil(len(panels) / rows)
    with matplotlib.rc_context({"text.parse_math": False}):  # a `$` in a name is just that
        figure = _Figure((width * columns, height * rows), layout="constrained")
        for (title, draw), panel in zip(panels, figure.subfigures(rows, columns, squeeze=False).flat, strict=False):
            draw(panel)
            panel.suptitle(title)
    if out:
        with atomic(out) as partial:
            figure.savefig(partial, format=Path(out).suffix[1:].lower(), dpi=130)
    return figure
