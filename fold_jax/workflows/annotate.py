"""From a chunk of chains to their domains, each with a template and the chance that its fold is right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fold_jax import batching
from fold_jax.io.labels import folds_of
from fold_jax.retrieval.calibration import evidence
from fold_jax.retrieval.calls import VOTERS, best_outside, best_templates, call_folds
from fold_jax.retrieval.library import Library
from fold_jax.retrieval.search import Points
from fold_jax.retrieval.sketch import sketch
from fold_jax.workflows.model import Model


class Annotation(NamedTuple):
    """Residues `start` up to `stop`, from 0, and the label of their nearest template in the fold that is called."""

    start: int
    stop: int
    label: str
    score: float
    probability: float | None


def fold_numbers(labels: Sequence[str], fold_depth: int) -> np.ndarray:
    """Numbers that are equal for the templates of one fold."""
    return np.unique(folds_of(labels, fold_depth), return_inverse=True)[1]


class Annotator:
    """Labels come from `library`, or from the model's reference. Chains are split by the reference either way.

    Only the reference votes: a user's library may hold many copies of one template, and each would count.
    """

    def __init__(self, model: Model, library: Library | None = None, whole_chain: bool = False) -> None:
        self._model, self.library = model, library or model.reference
        self._splitter = None if whole_chain else model.splitter
        self._labels, reference = self.library.column("label"), model.reference
        self._folds = fold_numbers(self._labels, self.library.fold_depth)
        self._reference_folds = fold_numbers(reference.column("label"), reference.fold_depth) if library else None
        voting = None if library else model.card.voting
        self._voters, self._calibration = (VOTERS, voting) if voting else (1, model.card.calibration)

    def _rivals_in_reference(self, queries: Points, chosen: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """A small library lacks the rivals that calibration counted on, so the reference's other folds stand in."""
        reference = self._model.reference.points
        templates = Points(self.library.points.rows(chosen))
        return best_outside(queries, folds[best_templates(templates, reference)[0][:, 0]], reference, folds)

    def __call__(
        self, sequences: Sequence[str], features: Sequence[batching.Features], hidden: Sequence[int] | np.ndarray = ()
    ) -> list[list[Annotation]]:
        """Each chain's domains, in order. To measure accuracy, some reference domains can be `hidden`."""
        stride, hidden = self._model.card.features.stride, np.asarray(hidden, int)
        spans = [
            (chain, start, stop)
            for chain, (sequence, parts) in enumerate(zip(sequences, features, strict=True))
            for start, stop in (
                self._splitter(parts, len(sequence), hidden) if self._splitter else [(0, len(sequence))]
            )
        ]
        pieces = [sequences[chain][start:stop] for chain, start, stop in spans]
        if self._splitter:
            features = [tuple(part[a // stride : -(-b // stride)] for part in features[chain]) for chain, a, b in spans]
        queries, templates = Points(self._model.embedder(features), sketch(pieces)), self.library.points
        shown = templates._replace(hidden=np.isin(np.arange(len(self._labels)), hidden))
        calls = call_folds(queries, shown, self._folds, self._voters)
        if self._reference_folds is not None:
            rivals = self._rivals_in_reference(queries, calls.template, self._reference_folds)
            calls = calls._replace(rival=np.maximum(calls.rival, rivals))
        calibration = self._calibration
        chances = calibration.probability(evidence(calls, pieces)).tolist() if calibration else [None] * len(pieces)
        found: list[list[Annotation]] = [[] for _ in sequences]
        for (chain, start, stop), template, score, chance in zip(
            spans, calls.template, calls.score, chances, strict=True
        ):
            found[chain].append(Annotation(start, stop, self._labels[template], float(score), chance))
        return found
