"""The labelled sets of a training run."""

import collections
import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path

from fold_jax import batching
from fold_jax.errors import FoldJaxError
from fold_jax.evaluation.chains import Chain, rebuild_chains
from fold_jax.evaluation.splits import split_domains
from fold_jax.features.sources import open_source, registered
from fold_jax.features.store import FeatureStore
from fold_jax.io.fasta import read_fasta
from fold_jax.io.files import PathLike
from fold_jax.io.labels import Domain, ancestor, group_numbers, read_domains
from fold_jax.training.config import Config
from fold_jax.training.sampling import Examples


@dataclasses.dataclass(frozen=True)
class Dataset:
    """`valid` is for figures and calibration, `reference` to predict from, and `chains` for the splitter."""

    train: list[Domain]
    valid: list[Domain]
    reference: list[Domain]
    chains: list[Chain]

    def digests(self) -> dict[str, dict]:
        """Each part's size and the SHA-256 of its sequences and labels."""
        parts = vars(self) | {"chains": [domain for chain in self.chains for domain in chain.domains]}
        return {
            name: {
                "domains": len(part),
                "sha256": hashlib.sha256("".join(f"{d.sequence} {d.label}\n" for d in part).encode()).hexdigest(),
            }
            for name, part in parts.items()
        }


def read_dataset(path: PathLike) -> Dataset:
    """Reads a folder of `train.fa` and optional `valid.fa`, `reference.fa` and `chains.fa`, or splits one file."""
    if Path(path).is_dir():
        train = read_domains(Path(path, "train.fa"))
        valid, reference = (
            read_domains(file) if file.exists() else [] for file in (Path(path, "valid.fa"), Path(path, "reference.fa"))
        )
        chains = rebuild_chains(read_fasta(file)) if (file := Path(path, "chains.fa")).exists() else []
    elif Path(path).exists():
        reference, chains = read_domains(path), rebuild_chains(read_fasta(path))
        train, valid = split_domains(reference)
    else:
        raise FoldJaxError(
            f"{path}: no training data; make it with `fold-jax data`, or name yours with --config.data=PATH"
        )
    if len({ancestor(domain.label, "fold") for domain in train}) < 2:
        raise FoldJaxError(f"{path}: training needs domains of at least two folds")
    return Dataset(train, valid, reference or train + valid, chains)


def open_store(config: Config, domains: Sequence[Domain], root: PathLike | None = None) -> FeatureStore:
    """The store of the config's features, ready to be asked for those of `domains`."""
    source = open_source(config.features, config.precision)
    collections.deque(registered(source, (domain.record for domain in domains)), maxlen=0)
    return FeatureStore(source, root)


def stored_features(store: FeatureStore, domains: Sequence[Domain]) -> list[batching.Features]:
    """The domains' features, computed first where the store lacks them."""
    return store.read([domain.sequence for domain in domains])


def examples(store: FeatureStore, domains: Sequence[Domain]) -> Examples:
    """The domains as the training loop takes them."""
    labels = [domain.label for domain in domains]
    return Examples(
        stored_features(store, domains), group_numbers(labels, "fold"), group_numbers(labels, "superfamily")
    )
