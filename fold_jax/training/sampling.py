"""Turns training examples into batches. A batch depends on the seed and the step alone, so resuming is exact."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fold_jax import batching
from fold_jax.training.config import SamplingConfig


@dataclasses.dataclass(frozen=True)
class Examples:
    """Each domain's features, and its fold and superfamily as numbers from 0."""

    features: Sequence[batching.Features]
    folds: np.ndarray
    superfamilies: np.ndarray


class TrainingBatch(NamedTuple):
    """A row of length 0 is padding. `seeds` decide each row's dropout."""

    features: np.ndarray
    lengths: np.ndarray
    folds: np.ndarray
    seeds: np.ndarray


class Sampler:
    """Gives one host its rows of every batch. `devices` counts those of all hosts."""

    def __init__(
        self,
        examples: Examples,
        config: SamplingConfig,
        seed: Sequence[int],
        devices: int = 1,
        hosts: int = 1,
        host: int = 0,
    ) -> None:
        self._examples, self._config, self._seed = examples, config, seed
        self._lengths = np.array([len(parts[0]) for parts in examples.features])
        self._rows = math.ceil(config.batch_size / devices) * devices // hosts
        self._share = slice(host * self._rows, (host + 1) * self._rows)
        self.steps_per_epoch = math.ceil(len(self._lengths) / config.batch_size)

    def plan(self, epoch: int) -> list[np.ndarray]:
        """For each batch of an epoch, rows of (example, start, length, seed)."""
        config, count = self._config, len(self._lengths)
        random = np.random.default_rng([*self._seed, epoch])
        weights = np.bincount(self._examples.superfamilies)[self._examples.superfamilies] ** -float(config.balance)
        # Systematic sampling: at equal weights, every example is drawn exactly once.
        chosen = np.searchsorted(np.cumsum(weights / weights.mean()), np.arange(count) + random.uniform(0.01, 0.99))
        cut = (self._lengths[chosen] * random.uniform(0, config.crop, count)).astype(int)
        lengths = self._lengths[chosen] - cut
        rows = np.stack([chosen, random.integers(cut + 1), lengths, random.integers(2**32, size=count)], axis=1)
        order = np.argsort(np.log(lengths) + random.normal(0, config.length_noise, count))
        batches = np.array_split(rows[order], self.steps_per_epoch)
        return [batches[index] for index in random.permutation(len(batches))]

    def _length(self, plan: np.ndarray) -> int:
        return batching.bucket_length(max(24, int(plan[:, 2].max())), per_octave=2)

    def one_of_each_length(self, plans: Iterable[np.ndarray]) -> Iterator[TrainingBatch]:
        """A batch of each shape that the plans have."""
        return map(self.assemble, {self._length(plan): plan for plan in plans}.values())

    def assemble(self, plan: np.ndarray) -> TrainingBatch:
        """This host's rows of one planned batch."""
        mine = plan[self._share]
        items = [tuple(part[start : start + size] for part in self._examples.features[i]) for i, start, size, _ in mine]
        nothing = tuple(part[:0] for part in self._examples.features[0])
        folds, seeds = np.pad([self._examples.folds[mine[:, 0]], mine[:, 3]], ((0, 0), (0, self._rows - len(mine))))
        features, lengths = batching.pad(items or [nothing], self._rows, self._length(plan))
        return TrainingBatch(features, lengths, folds.astype(np.int32), seeds.astype(np.uint32))

    def batches(self, start: int, stop: int) -> Iterator[TrainingBatch]:
        """The batches of steps `start` up to `stop`."""
        for epoch in range(start // self.steps_per_epoch, math.ceil(stop / self.steps_per_epoch)):
            for step, plan in enumerate(self.plan(epoch), epoch * self.steps_per_epoch):
                if start <= step < stop:
                    yield self.assemble(plan)
