"""A config trained on DeepSF's training split alone: how often is a test domain's nearest of those of its fold?

python experiments/deepsf.py --config fast --train train.fa.gz --test test_fold.fa.gz
"""

import script
from absl import flags
from inputs import STORE
from scoring import by_features, by_mmseqs, by_training, nearest_folds, percent

from fold_jax.io.labels import read_domains
from fold_jax.training.config import load_config
from fold_jax.workflows.dataset import open_store

CONFIG = flags.DEFINE_string("config", "fast", "a config's name")
TRAIN = flags.DEFINE_string("train", None, "DeepSF's training split", required=True)
TEST = flags.DEFINE_string("test", None, "one of its tests", required=True)


def main(_: list[str]) -> None:
    config, train, test = load_config(CONFIG.value), read_domains(TRAIN.value), read_domains(TEST.value)
    store = open_store(config, train + test, STORE.value)
    methods = {
        CONFIG.value: by_training(config, store, train, test, train),
        f"{CONFIG.value} untrained": by_features(store, test, train),
        "mmseqs2": by_mmseqs(test, train),
    }
    script.update_results("deepsf", {name: percent(nearest_folds(s, test, train)) for name, s in methods.items()})


if __name__ == "__main__":
    script.run(main)
