"""What `predict` says of domains and chains that training never saw, each hidden from the reference.

python experiments/held_out.py --data data

`validation` took part in fitting the calibration and the splitter; nothing else here did. Needs BLAST+ and MMseqs2.
"""

import functools
from pathlib import Path

import numpy as np
import script
from absl import flags
from inputs import DATA, STORE
from scoring import by_mmseqs, nearest_folds, percent

import fold_jax
from fold_jax.evaluation.chains import OVERLAP, Chain, overlaps, rebuild_chains, twins_of, with_flanks
from fold_jax.evaluation.decoys import decoys
from fold_jax.evaluation.similarity import blast_pairs
from fold_jax.features.store import FeatureStore
from fold_jax.io.fasta import read_fasta
from fold_jax.io.labels import Domain, ancestor, read_domains
from fold_jax.retrieval.calibration import CONFIDENT
from fold_jax.workflows.annotate import Annotation, Annotator
from fold_jax.workflows.dataset import Dataset, read_dataset

MODEL = flags.DEFINE_string("model", "base", "a shipped model or a folder")
PARTS = flags.DEFINE_list("parts", "validation,chains,singles,flanks,new_folds,decoys", "what to measure")
fold = functools.partial(ancestor, level="fold")


def calibration_error(chances: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between stated and real accuracy, over ten equal bins of probability."""
    return np.abs(np.bincount(np.minimum(10 * chances, 9).astype(int), chances - right)).sum() / len(right)


def figures(chains: list[Chain], found: list[list[Annotation]]) -> dict:
    """Each true domain is matched with the row that overlaps it most."""
    matches = []
    for chain, rows in zip(chains, found, strict=True):
        table = overlaps(chain.spans, [(row.start, row.stop) for row in rows])
        for domain, best, overlap in zip(chain.domains, table.argmax(1), table.max(1), strict=True):
            matches.append((overlap >= OVERLAP, fold(rows[best].label) == fold(domain.label), rows[best].probability))
    placed, right, chances = map(np.array, zip(*matches, strict=True))
    return {
        "placed": percent(placed),
        "right_fold": percent(right),
        "placed_with_the_right_fold": percent(placed & right),
        "one_row": percent([len(rows) == 1 for rows in found]),
        "confident": percent(chances >= CONFIDENT),
        "right_when_confident": percent(right[chances >= CONFIDENT]),
        "calibration_error": calibration_error(chances, right),
    }


def by_blast_hit(chains: list[Chain], found: list[list[Annotation]], dataset: Dataset) -> dict:
    """Of single domains: whether the longest row has the right fold, with and without a hit in the reference."""
    own = twins_of(chains, dataset.reference)
    pairs = blast_pairs([chain.sequence for chain in chains], [domain.sequence for domain in dataset.reference])
    hit = np.isin(np.arange(len(chains)), [query for query, target in pairs if target not in own[query]])
    labels = [max(rows, key=lambda row: row.stop - row.start).label for rows in found]
    right = np.array([fold(label) == fold(c.domains[0].label) for label, c in zip(labels, chains, strict=True)])
    queries = [chain.domains[0] for chain in chains]
    scores = by_mmseqs(queries, dataset.reference)
    for row, hidden in zip(scores, own, strict=True):
        row[hidden] = -np.inf
    return {
        f"{name}_{kind}": percent(hits[chosen])
        for name, hits in (("right", right), ("mmseqs2", nearest_folds(scores, queries, dataset.reference)))
        for kind, chosen in (("with_a_blast_hit", hit), ("without_one", ~hit))
    }


def unseen_domains(dataset: Dataset) -> list[Domain]:
    """Those that the filter removed, but for any that a chain showed to the splitter."""
    removed = read_domains(Path(DATA.value, "removed.fa"))
    shown = set(np.concatenate([[], *twins_of(dataset.chains, removed)]))
    return [domain for position, domain in enumerate(removed) if position not in shown]


def main(_: list[str]) -> None:
    model, dataset = fold_jax.Model(MODEL.value), read_dataset(DATA.value)
    if dataset.digests() != model.card.provenance["data"]:
        raise SystemExit(f"{DATA.value} is not the data that {model.name} was trained from")
    store, annotate = FeatureStore(model.source, STORE.value), Annotator(model)

    def run(chains: list[Chain], hidden: list[np.ndarray] | None = None) -> list[list[Annotation]]:
        sequences = [chain.sequence for chain in chains]
        cases = zip(sequences, store.read(sequences), hidden or twins_of(chains, dataset.reference), strict=True)
        return [annotate([sequence], [features], own)[0] for sequence, features, own in cases]

    unseen, trained = unseen_domains(dataset), {fold(domain.label) for domain in dataset.train}
    sets = {
        "validation": [Chain((domain,)) for domain in dataset.valid],
        "chains": rebuild_chains(read_fasta(Path(DATA.value, "test_chains.fa"))),
        "singles": [Chain((domain,)) for domain in unseen[::12]],
        "flanks": with_flanks(unseen[1::48], seed=1),
        "new_folds": [Chain((domain,)) for domain in unseen if fold(domain.label) not in trained][::3],
    }
    for part in PARTS.value:
        if part == "decoys":
            made_up = decoys([domain.sequence for domain in unseen[2::20]], seed=1)
            found = annotate(made_up, store.read(made_up))
            results = {"confident": percent([any(row.probability >= CONFIDENT for row in rows) for rows in found])}
        else:
            results = figures(sets[part], found := run(sets[part]))
        if part in ("validation", "singles"):
            results |= by_blast_hit(sets[part], found, dataset)
        if part == "new_folds":
            folds = np.array([fold(domain.label) for domain in dataset.reference])
            found = run(sets[part], [np.flatnonzero(folds == fold(chain.domains[0].label)) for chain in sets[part]])
            wrong = [any(row.probability >= CONFIDENT for row in rows) for rows in found]
            results["confident_with_the_whole_fold_hidden"] = percent(wrong)
        script.update_results(
            f"held_out_{Path(model.name).name}", {"fingerprint": model.card.fingerprint, part: results}
        )


if __name__ == "__main__":
    script.run(main)
