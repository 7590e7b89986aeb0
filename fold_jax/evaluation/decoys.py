"""Sequences that have no fold."""

from collections.abc import Sequence

import numpy as np


def shuffled(sequence: str, random: np.random.Generator) -> str:
    """The same residues in another order."""
    return "".join(random.permutation(list(sequence)))


def low_complexity(sequence: str, random: np.random.Generator) -> str:
    """As long as `sequence`, from one to seven of its residues: repeated in order, or drawn at random."""
    motif = random.choice(list(sequence), random.integers(1, 8))
    return "".join(np.resize(motif, len(sequence)) if random.random() < 0.5 else random.choice(motif, len(sequence)))


def decoys(sequences: Sequence[str], seed: int) -> list[str]:
    """One for each sequence: of every three, two shuffled and one of low complexity."""
    random = np.random.default_rng(seed)
    return [(shuffled if number % 3 else low_complexity)(text, random) for number, text in enumerate(sequences)]
