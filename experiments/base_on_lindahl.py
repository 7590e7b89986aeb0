"""The shipped model's row of the LINDAHL table, from sequence alone.

python experiments/base_on_lindahl.py --data data --halves data/half_a.txt,data/half_b.txt
"""

from pathlib import Path

import script
from absl import flags
from inputs import DATA, embed_from_store

import fold_jax
from fold_jax.io.labels import read_domains

MODEL = flags.DEFINE_string("model", "base", "a shipped model or a folder")
OUT = flags.DEFINE_string("out", "base.h5", "where to leave its embeddings")
HALVES = flags.DEFINE_list("halves", "data/half_a.txt,data/half_b.txt", "LE_a and LE_b")


def main(_: list[str]) -> None:
    model, test = fold_jax.Model(MODEL.value), Path(DATA.value, "test.fa")
    embed_from_store(model, read_domains(test), OUT.value)
    results = fold_jax.evaluate(test, embeddings=OUT.value, halves=HALVES.value)
    made_by = {"source": f"model {model.name} on {model.card.features.origin}", "fingerprint": model.card.fingerprint}
    script.update_results("lindahl", {model.name: results | made_by})


if __name__ == "__main__":
    script.run(main)
