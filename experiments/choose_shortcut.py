"""How should the shortcut be fitted and weighted? Trains `base`'s network once, and tries each way beside it.

python experiments/choose_shortcut.py --data data --set seed=1

A fifth of the domains is held out by whole families, and ranked within itself as LINDAHL is.
"""

import dataclasses

import numpy as np
import script
from absl import flags
from inputs import DATA, STORE, define_overrides
from scoring import trained

from fold_jax.evaluation.ranking import cosine_scores, three_levels
from fold_jax.evaluation.splits import split_domains
from fold_jax.models.embedder import Embedder
from fold_jax.training.config import load_config
from fold_jax.training.shortcut import fit_shortcut
from fold_jax.workflows.dataset import examples, open_store, read_dataset, stored_features

OVERRIDES = define_overrides()
ORDERS, WEIGHTS = (0.0, 0.1, 0.3), (1.5, 2.5)


def main(_: list[str]) -> None:
    config, dataset = load_config("base", OVERRIDES()), read_dataset(DATA.value)
    train, held = split_domains(dataset.train + dataset.valid, "family", 0.2, config.seed)
    store = open_store(config, train + held, STORE.value)
    lessons, queries = examples(store, train), stored_features(store, held)
    variables = trained(load_config("base", OVERRIDES() | {"shortcut.dim": 0, "splitter.steps": 0}), lessons)

    def top1(shortcut: dict) -> dict[str, float]:
        vectors = Embedder(config.encoder, variables | shortcut, config.precision)(queries)
        levels = three_levels(cosine_scores(vectors), [domain.label for domain in held])
        return {level: figures["top1"] for level, figures in levels.items()}

    results = {"network alone": top1({})}
    for order in ORDERS:
        shortcut = fit_shortcut(lessons, dataclasses.replace(config.shortcut, order=order))
        for weight in WEIGHTS:
            weighted = shortcut | {"weight": np.float32([weight])}
            results[f"order {order} weight {weight}"] = top1({"shortcut": weighted})
    script.update_results("shortcut", {" ".join(flags.FLAGS.set) or "as it is": results})


if __name__ == "__main__":
    script.run(main)
