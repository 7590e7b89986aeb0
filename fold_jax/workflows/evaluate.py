"""`evaluate`: LINDAHL's protocols on any labelled set, for a model, for embeddings or for pair scores."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.evaluation.ranking import Scores, all_protocols, cosine_scores, fitted_halves
from fold_jax.io.files import PathLike, several
from fold_jax.io.hdf5 import read_embeddings
from fold_jax.io.labels import Domain, group_numbers, read_domains
from fold_jax.io.tables import positions_of, read_ids, read_scores

if TYPE_CHECKING:
    from fold_jax.workflows.pairs import PairOptions

MOST_DOMAINS = 4000  # for a forest, which holds every pair's features


def _plain(domains: list[Domain], positions: dict[str, int], options: "PairOptions") -> tuple[Scores, str]:
    if model := options.get("model"):
        from fold_jax.workflows.embed import embedded  # the other two sources need no JAX
        from fold_jax.workflows.jobs import Job
        from fold_jax.workflows.model import as_model

        model = as_model(model)
        with Job() as job:
            score = cosine_scores(np.stack(list(embedded(job, (domain.record for domain in domains), model))))
        return score, f"model {model.name} on {model.card.features.origin}"
    if scores := options.get("scores"):
        return read_scores(scores, positions).__getitem__, f"scores {scores}"
    files = several(options.get("embeddings"))
    score = cosine_scores(*(read_embeddings(file, list(positions)) for file in files))
    return score, f"embeddings {','.join(map(str, files))}"


def _by_svm(domains: list[Domain], sides: list[np.ndarray], options: "PairOptions") -> dict[str, Any]:
    from fold_jax.fusion.svm import svm_scores
    from fold_jax.workflows.pairs import open_views

    views, used = open_views(options).values(), [domains[position] for position in np.concatenate(sides)]
    codes = [domain.label for domain in used]
    method = functools.partial(svm_scores, [view.vectors(used) for view in views], codes)
    two_fold = fitted_halves(method, codes, *np.split(np.arange(len(used)), [len(sides[0])]))
    return {"two_fold": two_fold, "source": f"SVM on {', '.join(view.origin for view in views)}"}


def _by_forest(
    domains: list[Domain], sides: list[np.ndarray], stored: PathLike | None, options: "PairOptions"
) -> dict[str, Any]:
    from fold_jax.fusion import protocols
    from fold_jax.fusion.columns import every_pair, joined
    from fold_jax.fusion.forest import read_forest
    from fold_jax.workflows.pairs import PairFeatures

    forest, codes = read_forest(stored) if stored else None, [domain.label for domain in domains]
    given = PairFeatures(options, forest)
    columns = joined(given.parts(domains))
    if forest:
        scores = every_pair(forest.scoring(columns), len(domains))[..., 0]
        return all_protocols(scores.__getitem__, codes, sides) | {"source": f"forest {stored} on {given}"}
    features, folds = every_pair(columns, len(domains)), group_numbers(codes, "fold")
    results = all_protocols(protocols.ten_fold(features, folds).__getitem__, codes, [])
    if sides:
        results["two_fold"] = fitted_halves(functools.partial(protocols.forest_scores, features, folds), codes, *sides)
    return results | {"source": f"forests cross-validated on {given}"}


def _check_options(fusion: str | None, forest: PathLike | None, halves: bool, given: set[str]) -> None:
    views = {"model", "models", "embeddings"}
    if fusion not in (None, "forest", "svm") or (forest and fusion == "svm"):
        raise FoldJaxError(f"fusion must be forest or svm, and forest if one is given, not {fusion!r}")
    if fusion == "svm" and not (halves and given and given <= views):
        raise FoldJaxError("fusion by svm needs halves, and takes its views from model, models and embeddings alone")
    if fusion or forest:
        if not given & {*views, "scores"}:
            raise FoldJaxError("a forest needs at least one of model, models, embeddings and scores")
    elif extra := given - {"model", "embeddings", "scores"}:
        raise FoldJaxError(f"evaluate takes {min(extra)} only with fusion or a forest")
    elif len(given) != 1:
        raise FoldJaxError("evaluate needs exactly one of model, embeddings and scores, unless it is to fuse them")


def evaluate(
    labels: PathLike,
    *,
    halves: Sequence[PathLike] | None = None,
    fusion: str | None = None,
    forest: PathLike | None = None,
    **options: Unpack["PairOptions"],
) -> dict[str, Any]:
    """Top-1 and top-5 in percent at `family`, `superfamily` and `fold` level, and `two_fold` for `halves`.

    Each level also has Foldseek's `sensitivity` up to the first false positive.

    Give one of `model`, `embeddings` (the cosines of several files are averaged) and `scores`. Or fuse any of
    `PairOptions`: `fusion="forest"` fits forests on the set's own pairs, by ten parts and by halves; `forest` is a
    stored one; and `fusion="svm"` fits DeepSVM-fold on each half, which gives `two_fold` alone.
    """
    _check_options(fusion, forest, bool(halves), {name for name, value in options.items() if value})
    domains = read_domains(labels)
    positions = positions_of([domain.id for domain in domains], labels)
    sides = [read_ids(half, positions) for half in halves or []]
    if halves and len(sides) != 2:
        raise FoldJaxError(f"halves needs two files, not {len(sides)}")
    if halves and (shared := np.intersect1d(sides[0], sides[1])).size:
        raise FoldJaxError(f"{halves[0]} and {halves[1]} both list {domains[shared[0]].id}")

    if fusion == "svm":
        return _by_svm(domains, sides, options)
    if fusion or forest:
        if len(domains) > MOST_DOMAINS:
            raise FoldJaxError(f"{labels}: {len(domains):,} domains, over the limit of {MOST_DOMAINS:,} for a forest")
        return _by_forest(domains, sides, forest, options)
    score, source = _plain(domains, positions, options)
    return all_protocols(score, [domain.label for domain in domains], sides) | {"source": source}
