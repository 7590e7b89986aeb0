"""How often `predict` is right on domains that training never saw, each with its own vector hidden.

python experiments/held_out_calls.py --data data

Needs BLAST+. The decoys are other shuffles than those that the calibration was fitted on.
"""

from pathlib import Path

import numpy as np
from absl import app, flags
from results_file import update_results

import fold_jax
from fold_jax.evaluation.similarity import blast_pairs
from fold_jax.io.fasta import digest
from fold_jax.io.labels import Domain, group_numbers, read_domains
from fold_jax.retrieval.calibration import CONFIDENT, call_folds
from fold_jax.retrieval.search import Points
from fold_jax.retrieval.sketch import sketch
from fold_jax.workflows.dataset import read_dataset
from fold_jax.workflows.export import decoys

MODEL = flags.DEFINE_string("model", "base", "a shipped model or a folder")
DATA = flags.DEFINE_string("data", "data", "the folder that the model was trained from")


def percent(hits: np.ndarray) -> dict[str, float]:
    share = hits.mean()
    return {"domains": len(hits), "percent": 100 * share, "error": 100 * np.sqrt(share * (1 - share) / len(hits))}


def main(_: list[str]) -> None:
    model, dataset = fold_jax.Model(MODEL.value), read_dataset(DATA.value)
    if dataset.digests() != model.card.provenance["data"]:
        raise SystemExit(f"{DATA.value} is not the data that {model.name} was trained from")
    calibration, templates = model.card.calibration, model.reference.points
    folds = group_numbers(model.reference.column("label"), "fold")
    sequences = np.unique([digest(domain.sequence) for domain in dataset.reference], return_inverse=True)[1]
    places = {domain: place for place, domain in enumerate(dataset.reference)}

    def score(domains: list[Domain]) -> dict:
        own, queries = np.array([places[domain] for domain in domains]), [domain.sequence for domain in domains]
        pairs = blast_pairs(queries, [domain.sequence for domain in dataset.reference])
        hit = np.isin(np.arange(len(own)), [q for q, target in pairs if sequences[target] != sequences[own[q]]])
        points = Points(model.embed(queries), sketch(queries), sequences[own])
        calls = call_folds(points, templates._replace(groups=sequences), folds)
        by_cosine = call_folds(points._replace(sketches=None), templates._replace(groups=sequences), folds)
        right, confident = folds[calls.template] == folds[own], calibration.probability(calls) >= CONFIDENT
        return {
            "right_with_a_blast_hit": percent(right[hit]),
            "the_same_without_sketches": percent((folds[by_cosine.template] == folds[own])[hit]),
            "right_without_one": percent(right[~hit]),
            "confident": percent(confident),
            "right_when_confident": percent(right[confident]),
        }

    made_up = decoys(dataset, seed=1)
    shuffled = call_folds(Points(model.embed(made_up), sketch(made_up)), templates, folds)
    results = {
        "fingerprint": model.card.fingerprint,
        "validation": score(dataset.valid),
        "removed_by_the_filter": score(read_domains(Path(DATA.value, "removed.fa"))[::10]),
        "confident_on_decoys": percent(calibration.probability(shuffled) >= CONFIDENT),
    }
    update_results("held_out_calls", {model.name: results})


if __name__ == "__main__":
    app.run(main)
