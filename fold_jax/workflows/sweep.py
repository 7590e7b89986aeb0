"""`sweep`: cross-validation by family, over LMCL's scale and margin (FoldHSphere's Figure 3)."""

import dataclasses
import functools
import itertools
import math
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from fold_jax import batching, hardware
from fold_jax.errors import FoldJaxError
from fold_jax.evaluation.splits import family_parts
from fold_jax.io.files import PathLike, protect_inputs, require_writable
from fold_jax.io.journal import append_results, read_results
from fold_jax.io.tables import rows_to
from fold_jax.models.encoder import Encoder
from fold_jax.numerics import matmul
from fold_jax.progress import say
from fold_jax.training.classifier import Classifier
from fold_jax.training.config import Config, LmclConfig, load_config
from fold_jax.training.loop import encoder_variables, unvalidated
from fold_jax.training.losses import cosines
from fold_jax.training.parallel import State
from fold_jax.training.sampling import Examples
from fold_jax.training.stages import class_weights, fit_classifier, needs_softmax, softmax_config
from fold_jax.workflows.dataset import examples, open_store, read_dataset
from fold_jax.workflows.train import claim_workdir


@dataclasses.dataclass(frozen=True)
class Trial:
    """One setting's accuracy in percent at classifying held-out domains, as a mean over the parts."""

    loss: str
    activation: str
    scale: float | None
    margin: float | None
    accuracy: float
    error: float  # the standard error of that mean
    seen_accuracy: float  # over all the held-out domains whose fold was in training


@functools.partial(jax.jit, static_argnums=0)
def _best_folds(classifier: Classifier, state: State, features: jax.Array, lengths: jax.Array) -> jax.Array:
    embeddings: Any = Encoder(classifier.config, classifier.dtype).apply(encoder_variables(state), features, lengths)
    if classifier.loss == "softmax":
        head = state["params"]["head"]
        return (matmul(embeddings, head["kernel"], "float32") + head["bias"]).argmax(1)
    return cosines(embeddings, jax.numpy.asarray(class_weights(state))).argmax(1)


def best_folds(classifier: Classifier, state: State, features: Sequence[batching.Features]) -> np.ndarray:
    """Each domain's fold by the classification layer, without dropout or margin."""
    state = jax.device_put({collection: state[collection] for collection in ("params", "statistics")})
    folds, positions = np.empty(len(features), int), 4 * hardware.shapes().positions
    for batch in batching.batches_by_size([len(parts[0]) for parts in features], positions, per_octave=1, full=True):
        padded = batching.pad([features[i] for i in batch.indices], batch.rows, batch.length)
        folds[batch.indices] = np.asarray(_best_folds(classifier, state, *padded))[: len(batch.indices)]
    return folds


def _with_lmcl(config: Config, scale: float, margin: float) -> Config:
    return dataclasses.replace(config, lmcl=dataclasses.replace(config.lmcl, scale=scale, margin=margin))


def _numbers(name: str, given: Sequence[float | str], default: float, least: float, most: float) -> list[float]:
    try:
        numbers = list(dict.fromkeys(map(float, given or [default])))
    except ValueError as error:
        raise FoldJaxError(f"{name}: {error}") from None
    if wrong := [number for number in numbers if not least <= number <= most]:
        raise FoldJaxError(f"{name}: {wrong[0]} is not from {least} to {most}")
    return numbers


def _name(config: Config) -> str:
    return "softmax" if config.loss == "softmax" else f"scale{config.lmcl.scale}-margin{config.lmcl.margin}"


def _held_out_hits(config: Config, everything: Examples, held: np.ndarray, folder: Path) -> np.ndarray:
    """Trains on the domains that are not `held`. All of a part's settings share one softmax stage."""
    kept, out = (list(itertools.compress(everything.features, side)) for side in (~held, held))
    train = Examples(kept, everything.folds[~held], everything.superfamilies[~held])
    classifier, state = fit_classifier(config, train, folder / _name(config), unvalidated, shared=folder / "softmax")
    return best_folds(classifier, state, out) == everything.folds[held]


def _trial(config: Config, hits: list[np.ndarray], seen: np.ndarray) -> Trial:
    percents = 100 * np.array([part.mean() for part in hits])
    scale, margin = (None, None) if config.loss == "softmax" else (config.lmcl.scale, config.lmcl.margin)
    error, seen_accuracy = percents.std(ddof=1) / math.sqrt(len(hits)), 100 * np.concatenate(hits)[seen].mean()
    figures = map(float, (percents.mean(), error, seen_accuracy))
    return Trial(config.loss, config.encoder.activation, scale, margin, *figures)


def sweep(
    config: PathLike | ConfigDict,
    workdir: PathLike,
    *,
    scales: Sequence[float | str] = (),
    margins: Sequence[float | str] = (),
    parts: int = 5,
    out: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    store: PathLike | None = None,
) -> list[Trial]:
    """A row for each scale and margin (by default, the config's), after one for softmax if that stage is run.

    The rows are also written to `out`. What `workdir` has finished is kept, so a later call may add settings.
    """
    settings, workdir = load_config(config, overrides), Path(workdir)
    if settings.loss == "softmax" and (scales or margins):
        raise FoldJaxError("the softmax loss has no scale or margin")
    grid = itertools.product(
        _numbers("scales", scales, settings.lmcl.scale, 1, 1000),
        _numbers("margins", margins, settings.lmcl.margin, 0, 2),
    )
    runs = [settings] if settings.loss == "softmax" else [_with_lmcl(settings, *pair) for pair in grid]
    if settings.loss != "softmax" and needs_softmax(settings):
        runs.insert(0, softmax_config(settings))
    dataset, journal = read_dataset(settings.data), workdir / "hits.jsonl"
    domains = dataset.train + dataset.valid
    part_of = family_parts([domain.label for domain in domains], parts, settings.seed)
    protect_inputs([out], [config, settings.data, *Path(settings.data).glob("*.fa"), workdir / "run.json", journal])
    hardware.use_compilation_cache()
    features = open_store(settings, domains, store)
    claim_workdir(workdir, _with_lmcl(settings, LmclConfig.scale, LmclConfig.margin), dataset, features.source.key)
    require_writable(out)
    everything = examples(features, domains)
    held_out = [part_of == part for part in range(parts)]
    seen = np.concatenate([np.isin(everything.folds[held], everything.folds[~held]) for held in held_out])
    if not seen.any():
        raise FoldJaxError(f"{settings.data}: cross-validation by family needs a fold with two families")

    done, trials = dict(read_results(journal)), []
    for run in runs:
        hits = []
        for number, held in enumerate(held_out, 1):
            folder = workdir / f"part{number}of{parts}"
            if (key := f"{folder.name}/{_name(run)}") not in done:
                done[key] = _held_out_hits(run, everything, held, folder).tobytes()
                append_results(journal, {key: done[key]})
                if run.loss != "softmax":  # a grid's checkpoints would fill a disk
                    shutil.rmtree(workdir / key / "checkpoints")
            hits.append(np.frombuffer(done[key], bool))
            say(f"{key}: {100 * hits[-1].mean():.1f}% of {len(hits[-1]):,} domains")
        trials.append(_trial(run, hits, seen))
    with rows_to(out, Trial) as (add, _):
        add(trials)
    return trials
