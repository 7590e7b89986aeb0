"""The training step, data-parallel under pmap on every device of every host. No other module uses pmap."""

import functools
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fold_jax.training.classifier import Classifier
from fold_jax.training.sampling import TrainingBatch

_AXIS = "devices"
# `params`, `statistics` and Adam's `moments`. It has no device axis, so it restores on any number of devices.
State = dict[str, Any]


class Rates(NamedTuple):
    """Settings that enter the step as numbers, so that a schedule or a sweep compiles nothing anew."""

    learning_rate: float
    l2: float  # added to the gradient, as in the paper
    decay: float  # decoupled, as in AdamW
    scale: float
    margin: float


def initial_state(classifier: Classifier, channels: int, seed: int) -> State:
    """Fresh weights, as NumPy arrays."""
    return jax.device_get(_initialize(classifier, channels, jax.random.key(seed)))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _initialize(classifier: Classifier, channels: int, key: jax.Array) -> State:
    batch = TrainingBatch(
        np.zeros((1, 8, channels), np.float32), np.ones(1, int), np.zeros(1, int), np.zeros(1, np.uint32)
    )
    variables = classifier.init(key, batch, 1.0, 0.0)
    return {**variables, "moments": optax.scale_by_adam().init(variables["params"])._asdict()}


def _step(classifier: Classifier, state: State, batch: TrainingBatch, rates: Rates) -> tuple[State, dict]:
    real = batch.lengths > 0
    count = jax.lax.psum(real.sum(), _AXIS)

    def share_of_loss(params: Any) -> tuple[jax.Array, tuple]:
        variables = {"params": params, "statistics": state["statistics"]}
        (loss, guess), changed = classifier.apply(variables, batch, rates.scale, rates.margin, mutable="statistics")
        # Sums over a common count, not means: devices hold unequal numbers of real rows.
        sums = {
            "loss": jnp.where(real, loss, 0).sum(),
            "accuracy": 100 * (real & (guess == batch.folds)).sum(),
        }
        return sums["loss"] / count, (sums, changed["statistics"])

    params = state["params"]
    gradients, (sums, statistics) = jax.grad(share_of_loss, has_aux=True)(params)
    gradients, sums = jax.lax.psum((gradients, sums), _AXIS)
    gradients = optax.tree.add_scale(gradients, rates.l2, params)
    direction, moments = optax.scale_by_adam().update(gradients, optax.ScaleByAdamState(**state["moments"]))
    params = optax.tree.add_scale(params, -rates.learning_rate, optax.tree.add_scale(direction, rates.decay, params))
    state = {"params": params, "statistics": statistics, "moments": moments._asdict()}
    return state, {name: total / count for name, total in sums.items()}


@functools.cache
def parallel_step(classifier: Classifier) -> Any:
    """The pmapped `(state, batch with a device axis, rates) -> (state, metrics)`. It consumes the state."""
    step = functools.partial(_step, classifier.clone(axis_name=_AXIS))
    return jax.pmap(step, _AXIS, in_axes=(None, 0, None), out_axes=None, donate_argnums=0)


@functools.partial(jax.pmap, axis_name=_AXIS, in_axes=(None, 0), out_axes=None)
def _on_devices(state: State, _: jax.Array) -> State:
    """The state as a step leaves it. A step from NumPy arrays would be compiled apart from all later ones."""
    return state


def _split(classifier: Classifier, batch: TrainingBatch) -> TrainingBatch:
    """The batch with a device axis."""
    if length := classifier.config.fixed_length:  # or each length would be compiled anew
        features = batch.features[:, :length]
        batch = batch._replace(features=np.pad(features, ((0, 0), (0, length - features.shape[1]), (0, 0))))
    return TrainingBatch(*(array.reshape(jax.local_device_count(), -1, *array.shape[1:]) for array in batch))


def _placed(state: State) -> State:
    """The state, on every device if it was in NumPy arrays."""
    on_host = isinstance(state["moments"]["count"], np.ndarray)
    return _on_devices(state, np.zeros(jax.local_device_count())) if on_host else state


def compile_steps(classifier: Classifier, state: State, batches: Iterable[TrainingBatch]) -> None:
    """Compiles the steps of such batches side by side, where `train_step` would wait for one after the other."""
    state, rates = _placed(state), Rates(*[np.float32(0)] * len(Rates._fields))
    distinct = {split.features.shape: split for split in (_split(classifier, batch) for batch in batches)}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lowered = (parallel_step(classifier).lower(state, split, rates) for split in distinct.values())
        list(pool.map(lambda step: step.compile(), lowered))


def train_step(classifier: Classifier, state: State, batch: TrainingBatch, rates: Rates) -> tuple[State, dict]:
    """One step on this host's rows, which must divide evenly among its devices."""
    return parallel_step(classifier)(_placed(state), _split(classifier, batch), Rates(*np.float32(rates)))
