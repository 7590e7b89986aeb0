"""Fits the splitter on chains whose domains are known: the probe by ridge regression, the scores by likelihood."""

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fold_jax import batching
from fold_jax.retrieval.segments import DESCRIPTORS, STRIDE, Templates
from fold_jax.retrieval.splitter import Describer, segment_scores
from fold_jax.training.config import SplitterConfig

_PARTS = 4  # the scores are fitted on probes that have not seen the chain
_RIDGE, _DECAY = 0.5, 3  # the probe's penalty, and the positions over which its targets fade
_UNITS, _BATCH_SHARE = 16, 32
_SIZES = (24, 48, 96)  # positions that chains are padded to; longer ones teach the probe only


class KnownChain(NamedTuple):
    """`spans` are [domain, (start, stop)] in residues; `hidden` are the reference domains that it is made of."""

    features: batching.Features
    length: int
    spans: np.ndarray
    hidden: np.ndarray

    @property
    def segments(self) -> np.ndarray:
        """The spans in positions."""
        return np.where(self.spans == self.length, len(self.features[0]), np.rint(self.spans / STRIDE)).astype(int)


def _probe_targets(chain: KnownChain) -> np.ndarray:
    targets = np.tile(np.array([0, 0, 1], np.float32), (len(chain.features[0]), 1))
    for start, stop in chain.segments:
        fading = np.exp(-np.arange(stop - start) / _DECAY)
        targets[start:stop] = np.stack([fading, fading[::-1], 0 * fading], axis=1)
    return targets


def fit_probes(chains: Sequence[KnownChain], center: np.ndarray) -> list[np.ndarray]:
    """A [channel, 3] kernel without each part of the chains, and last one with them all."""
    channels = len(center)
    moments = np.zeros((_PARTS, channels, channels + 3))
    rows = 0
    for part in range(_PARTS):
        for chunk in batching.chunks_by_size(chains[part::_PARTS], lambda chain: chain.length, 2**16):
            # ESM-2 sees where a chain ends, so its ends would teach nothing of the boundaries inside.
            both = np.vstack([np.hstack([np.hstack(c.features) - center, _probe_targets(c)])[2:-2] for c in chunk])
            both -= both.mean(0) if len(both) else 0
            moments[part] += both[:, :channels].T @ both
            rows += len(both)
    total = moments.sum(0)
    penalty = np.diag(_RIDGE * np.diag(total) + 1e-4 * (rows + 1))
    return [
        np.linalg.solve(m[:, :channels] + penalty, m[:, channels:]).astype(np.float32)
        for m in (*(total - moments), total)
    ]


def log_partition(scores: jax.Array) -> jax.Array:
    """The log of the sum of exp(score) over all ways to place segments, from [start, size - 1] scores."""

    def step(later: jax.Array, row: jax.Array) -> tuple[jax.Array, None]:
        here = jnp.logaddexp(later[0], jax.nn.logsumexp(row + later))
        return jnp.concatenate([here[None], later[:-1]]), None

    return jax.lax.scan(step, jnp.zeros(scores.shape[1]), scores, reverse=True)[0][0]


def _fit_scores(groups: list[list[np.ndarray]], steps: int, seed: int) -> dict[str, np.ndarray]:
    """Each group has its chains' descriptors, possible segments and true segments, padded to one size."""
    random = np.random.default_rng(seed)
    sample = np.concatenate([descriptors[::8][possible[::8]] for descriptors, possible, _ in groups])
    fixed = {"center": np.r_[0, sample.mean(0)[1:]], "scale": 1 / (sample.std(0) + 1e-3)}
    params = {
        "hidden": random.normal(0, DESCRIPTORS**-0.5, (DESCRIPTORS, _UNITS)),
        "hidden_bias": np.zeros(_UNITS),
        "output": np.zeros((_UNITS, 2)),
        "direct": np.zeros(DESCRIPTORS),
    }
    optimizer = optax.adamw(optax.cosine_decay_schedule(3e-2, steps), weight_decay=0.05)

    def loss(params: dict, batch: list) -> jax.Array:
        total = jnp.zeros(())
        for descriptors, possible, true in batch:
            scores = jnp.where(possible, segment_scores(params | fixed, descriptors), -1e9)
            total += jax.vmap(log_partition)(scores).sum() - jnp.where(true, scores, 0).sum()
        return total

    @jax.jit
    def step(params: dict, moments: optax.OptState, batch: list) -> tuple:
        updates, moments = optimizer.update(jax.grad(loss)(params, batch), moments, params)
        return optax.apply_updates(params, updates), moments

    state = params, optimizer.init(params)
    for _ in range(steps):
        picks = [random.integers(len(group[0]), size=1 + len(group[0]) // _BATCH_SHARE) for group in groups]
        state = step(*state, [[array[pick] for array in group] for group, pick in zip(groups, picks, strict=True)])
    return {name: np.asarray(array, np.float32) for name, array in (state[0] | fixed).items()}


def fit_splitter(
    chains: Sequence[KnownChain],
    shortcut: Mapping[str, np.ndarray],
    templates: Templates,
    config: SplitterConfig,
    seed: int,
) -> dict[str, np.ndarray] | None:
    """The weights of a `Splitter`, or None if no chain is of a size to learn from."""
    *partial, probe = fit_probes(chains, shortcut["center"])
    describers = [Describer(shortcut, kernel, templates) for kernel in partial]
    by_size = collections.defaultdict(list)
    for number, chain in enumerate(chains):
        count, (starts, stops) = len(chain.features[0]), chain.segments.T
        if count > _SIZES[-1] or (starts == stops).any():
            continue
        descriptors, possible = describers[number % _PARTS](chain.features, chain.hidden)
        true = np.zeros_like(possible)
        true[starts, stops - starts - 1] = True
        if possible[true].all():
            size = min(size for size in _SIZES if size >= count)
            padding = [(0, size - count)] * 2
            by_size[size].append(
                (np.pad(descriptors, [*padding, (0, 0)]), np.pad(possible, padding), np.pad(true, padding))
            )
    if not by_size:
        return None
    groups = [list(map(np.stack, zip(*members, strict=True))) for members in by_size.values()]
    return _fit_scores(groups, config.steps, seed) | {"probe": probe, "bonus": np.array([config.bonus], np.float32)}
