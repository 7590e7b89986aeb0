"""The `pssm` and `psfm` tracks from each kind of profile, all in the units of PSI-BLAST's own."""

import functools
from typing import NamedTuple

import numpy as np
from Bio.Align import substitution_matrices

from fold_jax.features.tracks import AMINO_ACIDS, BACKGROUND, one_hot
from fold_jax.io import profiles
from fold_jax.io.files import PathLike

_PSEUDOCOUNT = 10  # of Altschul et al. 1997


class Profile(NamedTuple):
    """Scores in half bits, which have pseudocounts, and observed frequencies, which have none."""

    sequence: str
    pssm: np.ndarray
    psfm: np.ndarray


@functools.cache
def _blosum_odds() -> np.ndarray:
    blosum = substitution_matrices.load("BLOSUM62")
    return 2 ** (np.array([[blosum[a][b] for b in AMINO_ACIDS] for a in AMINO_ACIDS]) / 2)


def _scored(sequence: str, frequencies: np.ndarray, depths: np.ndarray) -> Profile:
    """Mixes what `depths` effective sequences show with what BLOSUM62 expects of it, as PSI-BLAST does."""
    observed = np.maximum(depths - 1, 0)[:, None]
    odds = observed * frequencies / BACKGROUND + _PSEUDOCOUNT * frequencies @ _blosum_odds()
    odds = np.where(frequencies.any(1, keepdims=True), odds / (observed + _PSEUDOCOUNT), 1)
    return Profile(sequence, 2 * np.log2(odds), frequencies)


def blosum_profile(sequence: str) -> Profile:
    """The profile of a sequence without relatives: BLOSUM62's rows, and zeros for a letter such as X."""
    return _scored(sequence, one_hot(sequence).astype(float), np.ones(len(sequence)))


def pssm_profile(path: PathLike) -> Profile:
    """Where nothing is aligned to the query, PSI-BLAST writes no frequencies; the query's residue then has them all."""
    sequence, scores, frequencies = profiles.read_pssm(path, AMINO_ACIDS)
    return Profile(sequence, scores, np.where(frequencies.any(1, keepdims=True), frequencies, one_hot(sequence)))


def hhm_profile(path: PathLike) -> Profile:
    """From the emissions of the match states."""
    return _scored(*profiles.read_hhm(path, AMINO_ACIDS))


def a3m_profile(path: PathLike) -> Profile:
    """Weighs sequences by Henikoff's position-based rule. Columns where the query has a gap are left out."""
    rows = profiles.read_a3m(path)
    table = np.full(128, 20, np.uint8)
    table[list(AMINO_ACIDS.encode())] = range(20)
    letters = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1)
    columns = table[letters.T[letters[0] != ord("-")]]  # [length, sequence], with 20 for a gap or an X

    def tally(weights: np.ndarray | None) -> np.ndarray:
        return np.array([np.bincount(column, weights, 21) for column in columns])[:, :20]

    counts = tally(None)
    kinds = np.count_nonzero(counts, axis=1)
    shares = np.pad(1 / np.maximum(kinds[:, None] * counts, 1), ((0, 0), (0, 1)))
    weights = sum(share[column] for share, column in zip(shares, columns, strict=True))
    weighted = tally(weights / np.maximum((columns < 20).sum(0), 1))
    frequencies = weighted / np.maximum(weighted.sum(1, keepdims=True), 1e-30)
    return _scored(rows[0].replace("-", ""), frequencies, np.minimum(kinds.mean(), counts.sum(1)))
