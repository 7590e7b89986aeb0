"""Several models as views of the same sequences."""

import collections
import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fold_jax.features.extractor import Extractor
from fold_jax.features.tracks import Source
from fold_jax.io.fasta import Record
from fold_jax.io.files import PathLike
from fold_jax.workflows.jobs import Job
from fold_jax.workflows.model import Model, as_model

Models = Model | PathLike | Sequence[Model | PathLike]


def as_models(models: Models) -> list[Model]:
    """Opens one model or several."""
    return [as_model(model) for model in ([models] if isinstance(models, Model | str | os.PathLike) else models)]


def _sources(models: list[Model]) -> list[Source]:
    """Each model's own, or one that it shares with others that a single pass of ESM-2 can feed."""
    sources, groups = [model.source for model in models], collections.defaultdict(list)
    for number, model in enumerate(models):
        if model.features.source == "esm":
            groups[model.source.key, model.precision, model.features.stride].append(number)
    for (_, precision, _), numbers in groups.items():
        configs = [models[number].features for number in numbers]
        with_images = [config for config in configs if "contacts" in config.tracks] or configs[:1]
        if len(configs) > 1 and len({(config.image, config.pixel) for config in with_images}) == 1:
            tracks = sorted({track for config in configs for track in config.tracks})
            layers = sorted({layer for config in configs if "layers" in config.tracks for layer in config.layers})
            joint = dataclasses.replace(with_images[0], tracks=tuple(tracks), layers=tuple(layers))
            shared = Extractor(joint, precision)
            sources = [shared if number in numbers else source for number, source in enumerate(sources)]
    return sources


def run_views(
    job: Job,
    records: Iterable[Record],
    models: list[Model],
    work: Callable[[list[np.ndarray]], Iterable[bytes]],
    settings: str,
) -> None:
    """Runs the job with `work` on each chunk's embeddings, a [sequence, dim] for each model."""
    sources = _sources(models)

    def embed(sequences: list[str]) -> list[np.ndarray]:
        features, views = {source: source(sequences) for source in dict.fromkeys(sources)}, []
        for model, source in zip(models, sources, strict=True):
            places = list(map(source.parts.index, model.source.parts))
            views.append(model.embedder([tuple(parts[place] for place in places) for parts in features[source]]))
        return views

    for model in models:
        records = model.register(records)
    job.run(records, lambda sequences: work(embed(sequences)), settings + "".join(model.settings for model in models))
