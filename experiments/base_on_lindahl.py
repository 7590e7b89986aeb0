"""A model's row of the LINDAHL table, from sequence alone, and those of its untrained features and of MMseqs2.

python experiments/base_on_lindahl.py --model base --labels data/test.fa --halves data/half_a.txt,data/half_b.txt
"""

import script
from absl import flags
from inputs import STORE
from scoring import by_features, by_mmseqs

import fold_jax
from fold_jax.evaluation.ranking import Scores, all_protocols, cosine_scores
from fold_jax.features.store import FeatureStore
from fold_jax.io.labels import read_domains
from fold_jax.io.tables import positions_of, read_ids
from fold_jax.workflows.dataset import stored_features

MODEL = flags.DEFINE_string("model", "base", "a shipped model or a folder")
LABELS = flags.DEFINE_string("labels", "data/test.fa", "LINDAHL, as `fold-jax data` writes it")
HALVES = flags.DEFINE_list("halves", "data/half_a.txt,data/half_b.txt", "LE_a and LE_b")
ROWS = flags.DEFINE_list("rows", "model,untrained,mmseqs2", "what to score")


def main(_: list[str]) -> None:
    model, domains = fold_jax.Model(MODEL.value), read_domains(LABELS.value)
    store = FeatureStore(model.source, STORE.value)
    positions = positions_of([domain.id for domain in domains], LABELS.value)
    labels, halves = [domain.label for domain in domains], [read_ids(half, positions) for half in HALVES.value]

    def row(name: str, scores: Scores, **notes: str) -> None:
        script.update_results("lindahl", {name: all_protocols(scores, labels, halves) | notes})

    if "model" in ROWS.value:
        vectors = model.embedder(stored_features(store, domains))
        row(model.name, cosine_scores(vectors), fingerprint=model.card.fingerprint)
    if "untrained" in ROWS.value:
        row(f"{model.name} untrained", by_features(store, domains, domains).__getitem__)
    if "mmseqs2" in ROWS.value:
        row("mmseqs2", by_mmseqs(domains, domains).__getitem__)


if __name__ == "__main__":
    script.run(main)
