"""How many templates should vote on a fold, and how evenly? Asks a model's reference about its validation domains.

python experiments/choose_vote.py --data data --model base

Each is hidden from the reference: by itself, with its family, or with its superfamily.
"""

import itertools

import numpy as np
import script
from absl import flags
from inputs import DATA
from scoring import voted_folds

import fold_jax
from fold_jax.io.fasta import digest
from fold_jax.io.labels import group_numbers
from fold_jax.retrieval.calls import best_templates
from fold_jax.retrieval.search import Points
from fold_jax.workflows.dataset import read_dataset

MODEL = flags.DEFINE_string("model", "base", "a shipped model or a folder")
SETTINGS = [(1, 1.0), *itertools.product((5, 20, 50), (0.03, 0.06, 0.12))]


def main(_: list[str]) -> None:
    reference = fold_jax.Model(MODEL.value).reference
    labels, digests = reference.column("label"), reference.column("digest")
    own = np.array([digests.index(digest(domain.sequence)) for domain in read_dataset(DATA.value).valid])
    queries, folds = Points(*(array[:][own] for array in reference.points[:2])), group_numbers(labels, "fold")
    hidden = {"itself": np.unique(digests, return_inverse=True)[1]}
    hidden |= {level: group_numbers(labels, level) for level in ("family", "superfamily")}
    results: dict[str, dict] = {}
    for level, groups in hidden.items():
        positions, scores = best_templates(queries.grouped(groups[own]), reference.points.grouped(groups), 50)
        for voters, temperature in SETTINGS:
            right = voted_folds(scores, folds[positions], voters, temperature) == folds[own]
            results.setdefault(f"{voters} at {temperature}", {})[level] = 100 * right.mean()
    script.update_results("vote", {MODEL.value: results})


if __name__ == "__main__":
    script.run(main)
