"""FoldHSphere's Table 2: four networks by three losses, on LINDAHL, with paired differences between the losses.

python experiments/table2.py --data data --workdir runs/table2
python experiments/table2.py --data data --workdir runs/table2_cpu --cpu

The same command resumes. Processes may share a workdir, each with its own `--networks` or `--losses`. A finished
row leaves WORKDIR/NETWORK/LOSS.h5, and the results are made from every such file that is there.
"""

import contextlib
import dataclasses
import fcntl
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import script
from absl import flags
from inputs import DATA, STORE, define_overrides, pooled

from fold_jax import hardware
from fold_jax.cli.process import tune_process
from fold_jax.evaluation.ranking import bootstrap_means, cosine_scores, expected_hits, level_pairs, three_levels
from fold_jax.io.files import atomic
from fold_jax.io.hdf5 import read_embeddings, write_embeddings
from fold_jax.io.labels import Domain, read_domains
from fold_jax.models.embedder import Embedder
from fold_jax.progress import say
from fold_jax.training.config import Config, load_config
from fold_jax.training.loop import unvalidated
from fold_jax.training.stages import fit, softmax_config
from fold_jax.workflows.dataset import examples, open_store, read_dataset, stored_features
from fold_jax.workflows.train import claim_workdir

ALL_NETWORKS = ["rescnn_bgru", "cnn_gru", "cnn_bgru", "rescnn_gru"]
ALL_LOSSES = ["softmax", "lmcl", "thomson_lmcl"]
LEVELS = ["family", "superfamily", "fold"]
# With --cpu: residues that are averaged into one position, and the most positions that a domain is trained on.
# The first gives four times the epochs in the same time, and the second leaves five shapes to compile.
POOL, LONGEST = 4, 96

WORKDIR = flags.DEFINE_string("workdir", None, "the folder for checkpoints, metrics and embeddings", required=True)
CPU = flags.DEFINE_bool("cpu", False, "the `_cpu` configs on pooled residues: about an hour of one core")
NETWORKS = flags.DEFINE_list("networks", ALL_NETWORKS, "which to train")
LOSSES = flags.DEFINE_list("losses", ALL_LOSSES, "which to train with")
OVERRIDES = define_overrides()
flags.register_validator(NETWORKS, lambda names: set(names) <= set(ALL_NETWORKS), f"must be among {ALL_NETWORKS}")
flags.register_validator(LOSSES, lambda names: set(names) <= set(ALL_LOSSES), f"must be among {ALL_LOSSES}")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits for any other process that holds the lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def network_config(network: str) -> Config:
    """The Thomson row's, from which the other two follow."""
    return load_config(network + "_cpu" * CPU.value, OVERRIDES())


def train_row(network: str, loss: str, test: list[Domain]) -> None:
    """The stages of a network share a folder, so Thomson's finds the softmax row's checkpoint and starts from it."""
    config, folder, dataset = network_config(network), Path(WORKDIR.value, network), read_dataset(DATA.value)
    store = open_store(config, dataset.train + test, STORE.value)
    with locked(folder / "lock"):
        claim_workdir(folder, config, dataset, store.source.key)
        if (folder / f"{loss}.h5").exists():
            return
        say(f"{network}, {loss}")
        config = softmax_config(config) if loss == "softmax" else dataclasses.replace(config, loss=loss)
        train, queries = examples(store, dataset.train), stored_features(store, test)
        if CPU.value:
            train = dataclasses.replace(train, features=[pooled(parts, POOL, LONGEST) for parts in train.features])
            queries = [pooled(parts, POOL) for parts in queries]
        vectors = Embedder(config.encoder, fit(config, train, folder, unvalidated), config.precision)(queries)
        with atomic(folder / f"{loss}.h5") as partial:
            write_embeddings(partial, [domain.id for domain in test], vectors, {"model": f"{network} {loss}"})


def top1_hits(vectors: np.ndarray, labels: list[str], level: str) -> np.ndarray:
    """In percent, for each query that has a positive."""
    everyone = np.arange(len(labels))
    positive, negative = level_pairs(labels, level)(everyone)
    return 100 * expected_hits(cosine_scores(vectors)(everyone), positive, negative, 1)[positive.any(axis=1)]


def paired_gain(pairs: list[tuple[np.ndarray, np.ndarray]], labels: list[str]) -> dict:
    """Top-1 of the second embeddings less that of the first, averaged over the pairs, on the same resampled queries."""
    results = {}
    for level in LEVELS:
        gains = np.mean([top1_hits(new, labels, level) - top1_hits(old, labels, level) for old, new in pairs], axis=0)
        means = bootstrap_means(gains)
        results[level] = {"gain": gains.mean(), "error": means.std(), "95%": list(np.percentile(means, [2.5, 97.5]))}
    return results


def table(test: list[Domain]) -> dict:
    """Every finished row, and the gain of each loss over the one before it, by network and over all four."""
    ids, labels = [domain.id for domain in test], [domain.label for domain in test]
    files = {row: Path(WORKDIR.value, row[0], f"{row[1]}.h5") for row in itertools.product(ALL_NETWORKS, ALL_LOSSES)}
    rows = {row: read_embeddings(file, ids) for row, file in files.items() if file.exists()}
    results = {" ".join(row): three_levels(cosine_scores(vectors), labels) for row, vectors in rows.items()}
    groups = {network: [network] for network in ALL_NETWORKS} | {"mean": ALL_NETWORKS}
    for (old, new), (name, group) in itertools.product(itertools.pairwise(ALL_LOSSES), groups.items()):
        if all(row in rows for row in itertools.product(group, (old, new))):
            results[f"{name} {new} - {old}"] = paired_gain([(rows[n, old], rows[n, new]) for n in group], labels)
    return results


def main(_: list[str]) -> None:
    tune_process()
    hardware.use_compilation_cache()
    test = read_domains(Path(DATA.value, "test.fa"))
    for network, loss in itertools.product(NETWORKS.value, LOSSES.value):
        train_row(network, loss, test)
        with locked(Path(WORKDIR.value, "lock")):
            script.update_results("table2" + "_cpu" * CPU.value, table(test))


if __name__ == "__main__":
    script.run(main)
