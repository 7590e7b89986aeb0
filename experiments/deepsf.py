"""A config trained on DeepSF's training split alone: how often is a test domain's nearest of those of its fold?

python experiments/deepsf.py --config base --train train.fa.gz --test test_fold.fa.gz

One more row takes the fold by a vote, as `predict` does.
"""

import numpy as np
import script
from absl import flags
from inputs import STORE
from scoring import nearest_folds, percent, voted_folds, with_baselines

from fold_jax.io.labels import group_numbers, read_domains

CONFIG = flags.DEFINE_string("config", "base", "a config's name")
TRAIN = flags.DEFINE_string("train", None, "DeepSF's training split", required=True)
TEST = flags.DEFINE_string("test", None, "one of its tests", required=True)


def main(_: list[str]) -> None:
    train, test = read_domains(TRAIN.value), read_domains(TEST.value)
    methods = with_baselines(CONFIG.value, STORE.value, train, test, train)
    hits = {name: nearest_folds(scores, test, train) for name, scores in methods.items()}
    true, folds = np.split(group_numbers([domain.label for domain in test + train], "fold"), [len(test)])
    hits[f"{CONFIG.value} by vote"] = voted_folds(methods[CONFIG.value], folds[None]) == true
    script.update_results("deepsf", {name: percent(shares) for name, shares in hits.items()})


if __name__ == "__main__":
    script.run(main)
