"""The shipped model's row of the LINDAHL table, from sequence alone.

python experiments/base_on_lindahl.py --labels data/test.fa --halves data/half_a.txt,data/half_b.txt
"""

import script
from absl import flags

import fold_jax

MODEL = flags.DEFINE_string("model", "base", "a shipped model or a folder")
LABELS = flags.DEFINE_string("labels", "data/test.fa", "LINDAHL, as `fold-jax data` writes it")
HALVES = flags.DEFINE_list("halves", "data/half_a.txt,data/half_b.txt", "LE_a and LE_b")


def main(_: list[str]) -> None:
    model = fold_jax.Model(MODEL.value)
    results = fold_jax.evaluate(LABELS.value, model=model, halves=HALVES.value)
    script.update_results("lindahl", {model.name: results | {"fingerprint": model.card.fingerprint}})


if __name__ == "__main__":
    script.run(main)
