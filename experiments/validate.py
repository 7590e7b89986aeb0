"""Scores a config's settings on superfamilies and families that are held out of the training data.

python experiments/validate.py --data data --config fast --set lmcl.margin=0.3

Each of the two sets is ranked within itself as LINDAHL is, and is searched against the domains that were trained on.
"""

from pathlib import Path

import script
from absl import flags
from inputs import DATA, STORE, define_overrides
from scoring import by_training, nearest_folds, percent

from fold_jax.evaluation.ranking import three_levels
from fold_jax.evaluation.splits import split_domains
from fold_jax.training.config import load_config
from fold_jax.workflows.dataset import open_store, read_dataset

CONFIG = flags.DEFINE_string("config", "fast", "a config's name or file")
OVERRIDES = define_overrides()


def main(_: list[str]) -> None:
    config, dataset = load_config(CONFIG.value, OVERRIDES()), read_dataset(DATA.value)
    rest, superfamilies = split_domains(dataset.train + dataset.valid, "superfamily", 0.12)
    train, families = split_domains(rest, "family", 0.15)
    held = families + superfamilies
    scores = by_training(config, open_store(config, held + train, STORE.value), train, held, held + train)
    results = {}
    for name, rows in ("families", slice(len(families))), ("superfamilies", slice(len(families), len(held))):
        levels = three_levels(scores[rows, rows].__getitem__, [domain.label for domain in held[rows]])
        results[name] = {level: figures["top1"] for level, figures in levels.items()}
        results[name]["nearest_in_training"] = percent(nearest_folds(scores[rows, len(held) :], held[rows], train))
    script.update_results(f"validation_{Path(CONFIG.value).stem}", {" ".join(flags.FLAGS.set) or "as it is": results})


if __name__ == "__main__":
    script.run(main)
