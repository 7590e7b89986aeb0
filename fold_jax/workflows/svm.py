"""`svm`: fits DeepSVM-fold to a labelled set, and keeps it as one safetensors file."""

import dataclasses
import hashlib
from pathlib import Path

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fold_jax.errors import FoldJaxError
from fold_jax.fusion.svm import Svm, check_size, fit_svm
from fold_jax.io.files import PathLike, atomic, protect_inputs
from fold_jax.io.labels import folds_of, read_labelled
from fold_jax.io.versions import check_stamp, stamp
from fold_jax.progress import say
from fold_jax.workflows.jobs import Job
from fold_jax.workflows.model import SHIPPED
from fold_jax.workflows.views import Models, as_models, run_views

_CHECKED = 200  # of the sequences are classified after the fitting


@dataclasses.dataclass(frozen=True)
class Legend:
    """What the numbers of a stored SVM stand for."""

    folds: list[str]
    models: list[str]  # each view's shipped name or folder, where it was at the fitting
    fingerprints: list[str]


def _checksum(fitted: Svm, legend: str) -> str:
    checksum = hashlib.sha256(legend.encode())
    for array in fitted:
        checksum.update(array.data)
    return checksum.hexdigest()


def read_svm(path: PathLike) -> tuple[Svm, Legend, str]:
    """A file that `svm` wrote, and its checksum."""
    if not Path(path).is_file():
        raise FoldJaxError(f"{path}: no such file; `fold-jax svm` makes one")
    try:
        with safe_open(Path(path), "numpy") as file:
            check_stamp(path, "svm", metadata := file.metadata())
            fitted = Svm(*map(file.get_tensor, Svm._fields))
        if _checksum(fitted, metadata["legend"]) != metadata["sha256"]:
            raise ValueError("wrong checksum")
        return fitted, msgspec.json.decode(metadata["legend"], type=Legend), metadata["sha256"]
    except (OSError, KeyError, ValueError, SafetensorError) as error:
        raise FoldJaxError(f"{path}: not a fold_jax svm, or a damaged one") from error


def svm(
    domains: PathLike,
    out: PathLike,
    *,
    models: Models = "base",
    labels: PathLike | None = None,
    fold_depth: int | None = None,
) -> int:
    """Fits the SVM with each of `models` as a view, writes it for `classify`, and gives the number of folds.

    `labels` and `fold_depth` are as in `index`. An interrupted call goes on where it stopped.
    """
    protect_inputs([out], [domains, labels])
    known = read_labelled(domains, labels)
    folds = folds_of([domain.label for domain in known], fold_depth)
    check_size(folds, domains)
    if not (views := as_models(models)):
        raise FoldJaxError("svm needs at least one model")

    with Job(out) as job, atomic(out) as partial:
        records = (domain.record for domain in known)
        run_views(job, records, views, lambda parts: map(np.ndarray.tobytes, np.hstack(parts)), "svm")
        vectors = np.stack([np.frombuffer(done.result, np.float32) for done in job])
        parts = np.hsplit(vectors, np.cumsum([view.embedder.dim for view in views[:-1]]))
        fitted, names = fit_svm(parts, folds)
        places = [view.folder.name if view.folder.parent == SHIPPED else str(view.folder.resolve()) for view in views]
        legend = msgspec.json.encode(Legend(names, places, [view.card.fingerprint for view in views])).decode()
        metadata = stamp("svm") | {"legend": legend, "sha256": _checksum(fitted, legend)}
        partial.write_bytes(save(fitted._asdict(), metadata))
    some = slice(None, None, 1 + len(folds) // _CHECKED)
    right = np.mean(np.array(names)[fitted.predict([part[some] for part in parts])[0]] == folds[some])
    if right < 0.9:  # a sequence's 0 against itself can outweigh its cosines, and then turns the SVM round
        say(f"The SVM gives only {right:.0%} of its own sequences their fold; `predict --library` may suit this set")
    return len(names)
