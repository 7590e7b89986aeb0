"""Chains whose domains are known, and how well a prediction finds those domains."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Sequence

import numpy as np

from fold_jax.evaluation.decoys import low_complexity, shuffled
from fold_jax.evaluation.similarity import twins
from fold_jax.io.fasta import Record
from fold_jax.io.labels import Domain

# ASTRAL's `d1n67a2 b.2.3.4 (A:370-559) ...`, for a domain in one piece.
_RANGE = re.compile(r"(\S+) \((\w+):(-?\d+)[A-Z]?-(-?\d+)[A-Z]?\)")
_MAX_GAP = 10  # residue numbers between neighbours; the linker's own residues are not in the file
OVERLAP = 0.7


@dataclasses.dataclass(frozen=True)
class Chain:
    """Domains end to end, between flanks that belong to none."""

    domains: tuple[Domain, ...]
    before: str = ""
    after: str = ""

    @property
    def sequence(self) -> str:
        """All its residues."""
        return self.before + "".join(domain.sequence for domain in self.domains) + self.after

    @property
    def spans(self) -> np.ndarray:
        """Each domain's start and stop, from 0."""
        edges = np.cumsum([len(self.before), *(len(domain.sequence) for domain in self.domains)])
        return np.stack([edges[:-1], edges[1:]], axis=1)


def rebuild_chains(records: Iterable[Record]) -> list[Chain]:
    """Every run of two or more domains that are neighbours in one PDB chain, by the ranges in ASTRAL's headers."""
    by_chain = collections.defaultdict(list)
    for record in records:
        if found := _RANGE.match(record.description):
            label, chain, first, last = found.groups()
            by_chain[record.id[1:5], chain].append((int(first), int(last), Domain.of(record, label)))
    runs: list[list[Domain]] = []
    for parts in by_chain.values():
        end = -np.inf
        for first, last, domain in sorted(parts, key=lambda part: part[0]):
            if not 0 < first - end <= _MAX_GAP + 1:
                runs.append([])
            runs[-1].append(domain)
            end = last
    return [Chain(tuple(run)) for run in runs if len(run) > 1]


def overlaps(true: np.ndarray, predicted: Sequence[Sequence[int]] | np.ndarray) -> np.ndarray:
    """The [true, predicted] intersection over union of (start, stop) spans."""
    starts, stops = np.transpose(predicted)
    shared = np.minimum(true[:, 1:], stops) - np.maximum(true[:, :1], starts)
    return np.maximum(shared, 0) / (np.maximum(true[:, 1:], stops) - np.minimum(true[:, :1], starts))


def with_flanks(domains: Sequence[Domain], seed: int) -> list[Chain]:
    """Each domain between flanks of up to 100 residues: shuffled, of low complexity, or a third of another domain."""
    random = np.random.default_rng(seed)

    def flank() -> str:
        other = domains[int(random.integers(len(domains)))].sequence
        kinds = shuffled(other, random), low_complexity(other, random), other[len(other) // 3 : 2 * len(other) // 3]
        return kinds[random.integers(3)][: random.integers(101)]

    return [Chain((domain,), flank(), flank()) for domain in domains]


def joined(domains: Sequence[Domain], seed: int) -> list[Chain]:
    """The domains in random runs of two or three, for data that does not say which are neighbours."""
    order = np.random.default_rng(seed).permutation(len(domains))
    runs = np.array_split(order, max(1, 2 * len(order) // 5))
    return [Chain(tuple(domains[i] for i in run)) for run in runs if len(run) > 1]


def twins_of(chains: Sequence[Chain], targets: Sequence[Domain]) -> list[np.ndarray]:
    """For each chain, the positions of the targets that are one of its own domains."""
    found = iter(twins([d.sequence for chain in chains for d in chain.domains], [d.sequence for d in targets]))
    return [np.array([target for _ in chain.domains for target in next(found)], int) for chain in chains]
