"""Whether batches of similar length, or bfloat16, cost accuracy: a config with both, with one, and with neither.

python experiments/fast_paths.py --data data --config rescnn_bgru_cpu --set loss=lmcl --pool 4

Each run is scored on whole families, 15% of the training and validation domains.
"""

import dataclasses
import itertools
import tempfile
from pathlib import Path

import numpy as np
import script
from absl import flags
from inputs import DATA, STORE, define_overrides, pooled
from scoring import trained

from fold_jax.evaluation.ranking import cosine_scores, three_levels
from fold_jax.evaluation.splits import split_domains
from fold_jax.io.events import read_scalars
from fold_jax.io.labels import Domain
from fold_jax.models.embedder import Embedder
from fold_jax.training.config import Config, load_config
from fold_jax.workflows.dataset import examples, open_store, read_dataset, stored_features

VARIANTS = {
    "bfloat16": {"precision": "bfloat16"},
    "float32": {"precision": "float32"},
    "random_batches": {"precision": "float32", "sampling.length_noise": 100},
}
CONFIG = flags.DEFINE_string("config", "base", "a config's name or file")
CHOSEN = flags.DEFINE_list("variants", list(VARIANTS), "which to train")
SEEDS = flags.DEFINE_list("seeds", ["0", "1", "2"], "of the runs of each")
POOL = flags.DEFINE_integer("pool", 1, "positions that are averaged into one, to save time")
OVERRIDES = define_overrides()


def one_run(config: Config, train: list[Domain], valid: list[Domain]) -> dict:
    """Top-1 at each level, and the last stage's mean loss over each eighth of its steps."""
    store = open_store(config, train + valid, STORE.value)
    lessons, queries = examples(store, train), stored_features(store, valid)
    if POOL.value > 1:
        lessons = dataclasses.replace(lessons, features=[pooled(parts, POOL.value) for parts in lessons.features])
        queries = [pooled(parts, POOL.value) for parts in queries]
    with tempfile.TemporaryDirectory() as workdir:
        vectors = Embedder(config.encoder, trained(config, lessons, Path(workdir)), config.precision)(queries)
        losses = list(read_scalars(Path(workdir, "metrics", config.loss))["train/loss"].values())
    levels = three_levels(cosine_scores(vectors), [domain.label for domain in valid])
    curve = [part.mean() for part in np.array_split(losses, 8)]
    return {level: figures["top1"] for level, figures in levels.items()} | {"loss": curve}


def main(_: list[str]) -> None:
    dataset = read_dataset(DATA.value)
    train, valid = split_domains(dataset.train + dataset.valid, "family", 0.15)
    for seed, name in itertools.product(SEEDS.value, CHOSEN.value):
        config = load_config(CONFIG.value, OVERRIDES() | VARIANTS[name] | {"seed": seed})
        script.update_results(
            f"fast_paths_{Path(CONFIG.value).stem}", {f"{name} {seed}": one_run(config, train, valid)}
        )


if __name__ == "__main__":
    script.run(main)
