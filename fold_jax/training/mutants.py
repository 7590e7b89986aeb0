"""Made-up homologues of training domains. ESM-2 knows them less well, as it does the hard queries."""

import dataclasses
import functools

import numpy as np

from fold_jax.features.tracks import AMINO_ACIDS
from fold_jax.io.fasta import digest

# Each amino acid's share of the residues that BLOSUM62 was counted from, in percent.
_BACKGROUND = 7, 5, 4, 5, 2, 3, 5, 7, 3, 7, 10, 6, 2, 5, 4, 6, 5, 1, 3, 7
_LETTERS = np.frombuffer(AMINO_ACIDS.encode(), np.uint8)


@dataclasses.dataclass(frozen=True)
class MutantConfig:
    """Not in the paper. Each mutant costs a pass of ESM-2."""

    copies: int = 0
    rate: float = 0.25  # the share of residues that are replaced
    max_length: int = 160  # longer domains are seldom missed, and get no mutants

    def __post_init__(self) -> None:
        if self.copies < 0 or not 0 < self.rate <= 1:
            raise ValueError("needs copies >= 0 and 0 < rate <= 1")


@functools.cache
def _cumulative_chances() -> np.ndarray:
    """[ASCII code, replacement]: BLOSUM62's chances, given that the residue changes."""
    from Bio.Align import substitution_matrices

    scores = substitution_matrices.load("BLOSUM62")
    odds = np.ones((128, len(_BACKGROUND)))
    odds[_LETTERS] = [[(a != b) * 2 ** (scores[a][b] / 2) for b in AMINO_ACIDS] for a in AMINO_ACIDS]
    cumulative = np.cumsum(odds * _BACKGROUND, axis=1)
    return cumulative / cumulative[:, -1:]


def mutants(sequence: str, config: MutantConfig) -> list[str]:
    """They depend on the sequence alone, so that runs with other seeds or splits find them in the store."""
    residues = np.frombuffer(sequence.encode(), np.uint8)
    random = np.random.default_rng(int(digest(sequence), 16))
    copies = []
    for _ in range(config.copies if len(sequence) <= config.max_length else 0):
        changed, draws = random.random((2, len(sequence)))
        replacements = _LETTERS[(draws[:, None] >= _cumulative_chances()[residues]).sum(1)]
        copies.append(np.where(changed < config.rate, replacements, residues).tobytes().decode())
    return copies
