"""Calls a query's fold: that of its best template, or the one that its best templates vote for."""

from typing import NamedTuple

import numpy as np

from fold_jax.retrieval.search import Points, nearest

VOTERS = 20  # templates that vote on a query's fold
TEMPERATURE = 0.06  # the difference in score that is worth a factor of e in a vote's weight
_QUERIES = 32  # always searched together, so that a call does not depend on how many others are made


class Calls(NamedTuple):
    """Each query's best template in the fold that is called, its score, and the cosine within that score.

    `support` is that fold's, as `support_of` gives it, and `rival` the most that any other fold has.
    """

    template: np.ndarray
    score: np.ndarray
    cosine: np.ndarray
    support: np.ndarray
    rival: np.ndarray


def best_templates(queries: Points, templates: Points, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The best templates and their scores, as [query, rank]. A score is -1 where no template is left."""
    scores, positions = nearest(queries, templates, count, _QUERIES)
    return positions, np.maximum(scores, -1)


def best_outside(queries: Points, own: np.ndarray, templates: Points, folds: np.ndarray) -> np.ndarray:
    """Each query's best score among the templates whose fold is not its `own`."""
    return best_templates(queries.grouped(own), templates.grouped(folds))[1][:, 0]


def support_of(scores: np.ndarray, folds: np.ndarray, temperature: float = TEMPERATURE) -> np.ndarray:
    """For each template of [query, rank], the soft maximum of the scores of those that have its fold."""
    shared = np.where(folds[:, :, None] == folds[:, None], scores[:, None], -np.inf)
    best = shared.max(-1)
    return best + temperature * np.log(np.exp((shared - best[..., None]) / temperature).sum(-1))


def call_folds(queries: Points, templates: Points, folds: np.ndarray, voters: int = 1) -> Calls:
    """The fold with the most support among each query's best `voters` templates. `folds` numbers their folds."""
    positions, scores = best_templates(queries, templates, voters)
    supports = support_of(scores, folds[positions])
    winners = np.arange(len(scores)), supports.argmax(1)
    best, score = positions[winners], scores[winners]
    pairs = queries.vectors, templates.rows(best).astype(np.float32)
    cosines = (pairs[0] * pairs[1]).sum(1) / np.linalg.norm(pairs, axis=2).prod(0)
    outside = best_outside(queries, folds[best], templates, folds)
    rivals = np.where(folds[positions] == folds[best, None], outside[:, None], supports).max(1)
    return Calls(best, score, np.minimum(cosines, score), supports[winners], rivals)
