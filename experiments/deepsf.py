"""A config trained on DeepSF's training split alone: how often is a test domain's nearest of those of its fold?

python experiments/deepsf.py --config fast --train train.fa.gz --test test_fold.fa.gz
"""

import script
from absl import flags
from inputs import STORE
from scoring import nearest_folds, percent, with_baselines

from fold_jax.io.labels import read_domains

CONFIG = flags.DEFINE_string("config", "fast", "a config's name")
TRAIN = flags.DEFINE_string("train", None, "DeepSF's training split", required=True)
TEST = flags.DEFINE_string("test", None, "one of its tests", required=True)


def main(_: list[str]) -> None:
    train, test = read_domains(TRAIN.value), read_domains(TEST.value)
    methods = with_baselines(CONFIG.value, STORE.value, train, test, train)
    script.update_results("deepsf", {name: percent(nearest_folds(s, test, train)) for name, s in methods.items()})


if __name__ == "__main__":
    script.run(main)
