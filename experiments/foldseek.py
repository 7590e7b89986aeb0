"""Sensitivity on Foldseek's SCOPe40, for queries of superfamilies that a config was trained without.

python experiments/foldseek.py --config fast --fasta scope40.fa.gz --labels labels.tsv.gz \\
    --published foldseek_prostt5.rocx.gz,foldseek_structures.rocx.gz
"""

import csv
from pathlib import Path

import numpy as np
import script
from absl import flags
from inputs import STORE
from scoring import Domains, by_features, by_mmseqs, by_training

from fold_jax.evaluation.ranking import sensitivities, sensitivity_figures
from fold_jax.evaluation.splits import split_domains
from fold_jax.io.files import read_lines
from fold_jax.io.labels import read_labelled
from fold_jax.training.config import load_config
from fold_jax.workflows.dataset import open_store

CONFIG = flags.DEFINE_string("config", "fast", "a config's name")
FASTA = flags.DEFINE_string("fasta", None, "the benchmark's domains", required=True)
LABELS = flags.DEFINE_string("labels", None, "a table of their ids and SCOP codes", required=True)
PUBLISHED = flags.DEFINE_list(
    "published", [], "other methods' results for each query, as Foldseek's script writes them"
)


def published(path: str, queries: Domains) -> dict:
    ids, rows = {query.id for query in queries}, csv.DictReader((line for _, line in read_lines(path)), delimiter="\t")
    return sensitivity_figures(
        [[100 * float(row[level]) for level in ("FAM", "SFAM", "FOLD")] for row in rows if row["NAME"] in ids]
    )


def main(_: list[str]) -> None:
    config, domains = load_config(CONFIG.value), read_labelled(FASTA.value, LABELS.value)
    train, queries = split_domains(domains, "superfamily", 0.25)
    store, templates = open_store(config, domains, STORE.value), queries + train
    methods = {
        CONFIG.value: by_training(config, store, train, queries, templates),
        f"{CONFIG.value} untrained": by_features(store, queries, templates),
        "mmseqs2": by_mmseqs(queries, templates),
    }
    labels, held = [domain.label for domain in templates], np.arange(len(queries))
    results = {name: sensitivities(scores.__getitem__, labels, held) for name, scores in methods.items()}
    results |= {Path(path).name.partition(".")[0]: published(path, queries) for path in PUBLISHED.value}
    script.update_results("foldseek", {"training_domains": len(train)} | results)


if __name__ == "__main__":
    script.run(main)
