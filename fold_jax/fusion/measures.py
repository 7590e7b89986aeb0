"""Our pair features, in place of the paper's 84: composition, alignments, and agreement of structure and exposure.

All are the same for (a, b) as for (b, a).
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from Bio.Align import substitution_matrices

from fold_jax.features.tracks import AMINO_ACIDS, Kind, one_hot
from fold_jax.fusion.alignment import local_scores
from fold_jax.fusion.columns import Columns, products, units

TRACKS: tuple[Kind, ...] = ("pssm", "psfm", "structure", "exposure")
Protein = Mapping[str, np.ndarray]  # a [length, width] array for `residues`, and for some of TRACKS
_BLOSUM62 = np.array(substitution_matrices.load("BLOSUM62").select(AMINO_ACIDS), np.float32)
_STRETCHED = 24  # positions of a track that is compared from end to end


def _pooled(track: np.ndarray, run: int) -> np.ndarray:
    return np.add.reduceat(track, np.arange(0, len(track), run)) / run


def _centred(track: np.ndarray) -> np.ndarray:
    return track - track.mean(axis=-1, keepdims=True)


def _shifted(track: np.ndarray, shift: float) -> tuple[np.ndarray, np.ndarray]:
    """Two sides whose product is the track's own less `shift`, so that unrelated positions score under 0."""
    ones = np.ones((len(track), 1), np.float32)
    return np.hstack([track, ones]), np.hstack([track, -shift * ones])


def _stretched(track: np.ndarray) -> np.ndarray:
    """The track's means over equal parts of the protein, as one vector."""
    sums = np.pad(np.cumsum(track, axis=0), ((1, 0), (0, 0)))
    edges = np.linspace(0, len(track), _STRETCHED + 1)
    return _centred(np.stack([np.diff(np.interp(edges, np.arange(len(sums)), state)) for state in sums.T], 1)).ravel()


def _joint(structure: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    return (structure[:, :, None] * exposure[:, None]).reshape(len(structure), -1)


def _variation(track: np.ndarray) -> np.ndarray:
    """Less each position's mean and each letter's, which unrelated proteins would match on."""
    return _centred(track) - _centred(track).mean(axis=0)


class Alignment(NamedTuple):
    """`sides` gives `local_scores` a protein's left and right from its `tracks`."""

    tracks: tuple[str, ...]
    sides: Callable[..., tuple[np.ndarray, np.ndarray]]
    opening: float
    extension: float


ALIGNMENTS = {
    "sequence": Alignment(("residues",), lambda residues: (residues @ _BLOSUM62, residues), 12, 1),
    "profile": Alignment(("pssm",), lambda pssm: _shifted(units(_variation(pssm)), 0.1), 1.5, 0.1),
    "structure": Alignment(("structure",), lambda states: _shifted(_pooled(states, 3), 0.35), 0.6, 0.2),
    "environment": Alignment(
        ("structure", "exposure"), lambda *both: _shifted(_pooled(_joint(*both), 2), 0.25), 1, 0.1
    ),
}
# Each is the cosine of one vector for a protein, made from one track.
_SUMMARIES: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "composition": ("residues", lambda residues: _centred(residues.mean(axis=0))),
    "profile_composition": ("psfm", lambda psfm: _centred(psfm.mean(axis=0))),
    "structure_content": ("structure", lambda states: states.mean(axis=0)),
    "structure_agreement": ("structure", _stretched),
    "exposure_content": ("exposure", lambda states: states.mean(axis=0)),
    "exposure_agreement": ("exposure", _stretched),
}


def _names(tracks: Sequence[str]) -> tuple[list[str], list[str]]:
    given = {"residues", *tracks}
    summaries = [name for name, (track, _) in _SUMMARIES.items() if track in given]
    return summaries, [name for name, alignment in ALIGNMENTS.items() if given.issuperset(alignment.tracks)]


def _aligned(alignment: Alignment, proteins: Sequence[Protein], pairs: np.ndarray) -> list[np.ndarray]:
    """The score, and its share of the geometric mean of what the two proteins score with themselves."""
    left, right = zip(*(alignment.sides(*map(protein.get, alignment.tracks)) for protein in proteins), strict=True)
    itself = np.arange(len(proteins)).repeat(2).reshape(-1, 2)
    scores = local_scores(left, right, np.concatenate([pairs, itself]), alignment.opening, alignment.extension)
    scores, own = np.split(scores, [len(pairs)])
    return [scores, scores / np.maximum(np.sqrt(own[pairs].prod(axis=1)), 1e-6)]


def measures(
    sequences: Sequence[str], tracks: Sequence[str], read: Callable[[np.ndarray], Sequence[Sequence[np.ndarray]]]
) -> Columns:
    """The features that `tracks` allow. `read` gives those tracks for some of the sequences' positions."""
    summaries, alignments = _names(tracks)

    def of(asked: np.ndarray) -> np.ndarray:
        distinct, back = np.unique(np.sort(asked, axis=1) @ [len(sequences), 1], return_inverse=True)
        used, pairs = np.unique(np.stack(np.divmod(distinct, len(sequences)), axis=1), return_inverse=True)
        proteins = [
            {name: array.astype(np.float32) for name, array in zip(["residues", *tracks], arrays, strict=True)}
            for arrays in ((one_hot(sequences[i]), *parts) for i, parts in zip(used, read(used), strict=True))
        ]
        shorter, longer = np.sort(np.array([len(sequences[i]) for i in used])[pairs], axis=1).T
        columns = [shorter, longer, shorter / longer]
        for track, summary in (_SUMMARIES[name] for name in summaries):
            columns.append(products(units(np.stack([summary(protein[track]) for protein in proteins])), pairs))
        for name in alignments:
            columns += _aligned(ALIGNMENTS[name], proteins, pairs)
        return np.stack(columns, axis=1, dtype=np.float32)[back]

    aligned = [f"{name}_{kind}" for name in alignments for kind in ("alignment", "share")]
    return Columns(["shorter", "longer", "length_ratio", *summaries, *aligned], of)
