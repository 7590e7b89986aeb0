"""Sensitivity on Foldseek's SCOPe40, for queries of superfamilies that a config was trained without.

python experiments/foldseek.py --config base --fasta scope40.fa.gz --labels labels.tsv.gz \\
    --published foldseek_prostt5.rocx.gz,foldseek_structures.rocx.gz
"""

import csv
from pathlib import Path

import numpy as np
import script
from absl import flags
from inputs import STORE
from scoring import Domains, with_baselines

from fold_jax.evaluation.ranking import sensitivities, sensitivity_figures
from fold_jax.evaluation.splits import split_domains
from fold_jax.io.files import read_lines
from fold_jax.io.labels import read_labelled

CONFIG = flags.DEFINE_string("config", "base", "a config's name")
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
    train, queries = split_domains(read_labelled(FASTA.value, LABELS.value), "superfamily", 0.25)
    templates = queries + train
    methods = with_baselines(CONFIG.value, STORE.value, train, queries, templates)
    labels, held = [domain.label for domain in templates], np.arange(len(queries))
    results = {name: sensitivities(scores.__getitem__, labels, held) for name, scores in methods.items()}
    results |= {Path(path).name.partition(".")[0]: published(path, queries) for path in PUBLISHED.value}
    script.update_results("foldseek", {"training_domains": len(train)} | results)


if __name__ == "__main__":
    script.run(main)
