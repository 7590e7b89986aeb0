"""The `base` recipe and variants of it, on a larger validation split than the shipped model holds out.

python experiments/validate_base.py --data data --variants base,random_batches
"""

import tempfile
from pathlib import Path

import script
from absl import flags
from inputs import DATA, STORE, define_overrides

from fold_jax import hardware
from fold_jax.evaluation.ranking import cosine_scores, three_levels
from fold_jax.evaluation.splits import split_domains
from fold_jax.features.extractor import Extractor
from fold_jax.features.store import FeatureStore
from fold_jax.models.embedder import Embedder
from fold_jax.training.config import load_config
from fold_jax.training.loop import unvalidated
from fold_jax.training.stages import fit
from fold_jax.workflows.dataset import examples, read_dataset, stored_features

VARIANTS = {
    "base": {},
    "random_batches": {"sampling.length_noise": 100},
    "float32": {"precision": "float32"},
}
CHOSEN = flags.DEFINE_list("variants", list(VARIANTS), "which to train")
OVERRIDES = define_overrides()


def main(_: list[str]) -> None:
    hardware.use_compilation_cache()
    dataset = read_dataset(DATA.value)
    train, valid = split_domains(dataset.train + dataset.valid, "family", 0.15)
    labels = [domain.label for domain in valid]
    for name in CHOSEN.value:
        config = load_config("base", OVERRIDES() | VARIANTS[name])
        store = FeatureStore(Extractor(config.features), STORE.value)
        with tempfile.TemporaryDirectory() as workdir:
            variables = fit(config, examples(store, train), Path(workdir), unvalidated)
        embedder = Embedder(config.encoder, variables, config.precision)
        vectors, dim = embedder(stored_features(store, valid)), config.encoder.dim
        parts = {"both": vectors, "network": vectors[:, :dim], "shortcut": vectors[:, dim:]}
        script.update_results(
            "validation", {name: {key: three_levels(cosine_scores(x), labels) for key, x in parts.items()}}
        )


if __name__ == "__main__":
    script.run(main)
