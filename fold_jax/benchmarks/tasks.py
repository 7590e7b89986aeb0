"""Each task runs the code that the verbs run, on a workload that `size` scales."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from fold_jax import hardware
from fold_jax.benchmarks import workloads
from fold_jax.features.extractor import Extractor, FeatureConfig
from fold_jax.models.embedder import Embedder
from fold_jax.models.encoder import EncoderConfig
from fold_jax.retrieval.search import Points, nearest
from fold_jax.training.classifier import Classifier
from fold_jax.training.config import Config, load_config
from fold_jax.training.loop import encoder_variables
from fold_jax.training.parallel import Rates, State, compile_steps, initial_state, train_step
from fold_jax.training.prototypes import PrototypeConfig, thomson_prototypes

SEARCH_QUERIES, SEARCH_TOP_K = 1000, 10


@dataclasses.dataclass(frozen=True)
class Job:
    """`run` does `amount` of `unit`, whose matrix products of `dtype` need `flops`, padding not counted."""

    run: Callable[[], Any]
    amount: int
    unit: str
    flops: float
    dtype: str
    devices: int
    compile_ahead: Callable[[], None] = lambda: None


def _network(config: Config, channels: int, dtype: str) -> tuple[Classifier, State]:
    classifier = Classifier(config.encoder, workloads.FOLDS, config.loss, dtype, renormalize=config.sampling.narrow)
    state = initial_state(classifier, channels, seed=0)
    if config.loss == "thomson_lmcl":
        shape = workloads.FOLDS, workloads.DIM
        state["statistics"]["prototypes"] = np.random.default_rng(0).standard_normal(shape, np.float32)
    return classifier, state


def _forward_flops(config: EncoderConfig, state: State, lengths: np.ndarray) -> float:
    """Twice each kernel's size for each position that it is applied at, with convolutions in their direct form."""
    layers = state["params"]["encoder"].get(config.network, state["params"]["encoder"])
    side = config.length
    positions = lengths if config.network == "cnn_gru" else np.minimum(lengths, side)
    uses = {"dense": len(lengths), "embedding": len(lengths)}
    for index, pool in enumerate(config.pools if config.network != "cnn_gru" else ()):
        if config.takes_images:
            side = -(-side // config.strides[index])
            uses[f"layer{index}_conv"] = len(lengths) * side**2
            side = (side - 1) // pool if pool > 1 else side
            positions = np.full(len(lengths), side)
        else:
            uses[f"layer{index}_conv"], positions = positions.sum(), -(-positions // pool)
    sizes = {name: sum(array.size for array in layer.values() if array.ndim > 1) for name, layer in layers.items()}
    return 2.0 * sum(size * int(uses.get(name, positions.sum())) for name, size in sizes.items())


def train(name: str, size: int, precision: str) -> Job:
    """`size` steps of a config's last stage at batch 64, with the batches put together on the way."""
    config = load_config(name)
    examples, devices = workloads.examples_for(config), jax.local_device_count()
    dtype = hardware.choose_precision(precision, training=True)
    classifier, state = _network(config, examples.features[0][0].shape[1], dtype)
    sampler, plans = workloads.spread_of_epoch(examples, config.sampling, size, devices)
    rates = Rates(config.lmcl.learning_rate, config.weight_decay, 0, config.lmcl.scale, config.lmcl.margin)

    def run() -> None:
        nonlocal state
        earlier = None
        for plan in plans:
            state, metrics = train_step(classifier, state, sampler.assemble(plan), rates)
            jax.device_get(earlier)
            earlier = metrics
        jax.block_until_ready(state)

    lengths = np.concatenate(plans)[:, 2]
    amount = (int(lengths.sum()), "residues") if config.encoder.network == "cnn_gru" else (len(lengths), "domains")
    ahead = functools.partial(compile_steps, classifier, state, sampler.one_of_each_length(plans))
    return Job(run, *amount, 3 * _forward_flops(config.encoder, state, lengths), dtype, devices, ahead)


def encoder(size: int, precision: str) -> Job:
    """The paper's ResCNN-BGRU on the features of `size` domains."""
    classifier, state = _network(Config(), workloads.CHANNELS, hardware.choose_precision(precision))
    embedder = Embedder(classifier.config, encoder_variables(state), precision)
    features = workloads.random_examples(size).features
    lengths = workloads.scope_lengths(size)
    flops, devices = _forward_flops(classifier.config, state, lengths), jax.local_device_count()
    return Job(lambda: embedder(features), int(lengths.sum()), "residues", flops, classifier.dtype, devices)


def esm(size: int, precision: str) -> Job:
    """All 30 layers of ESM-2 150M, with random weights, on `size` sequences, averaged over runs as for `base`."""
    weights = workloads.RandomEsm()
    extractor = Extractor(FeatureConfig(layers=(weights.depth,), stride=8), precision, weights)
    sequences = workloads.random_sequences(size)
    flops = weights.depth * sum(24 * weights.width**2 * n + 4 * weights.width * n**2 for n in map(len, sequences))
    residues = sum(map(len, sequences))
    return Job(
        lambda: extractor(sequences),
        residues,
        "residues",
        flops,
        hardware.choose_precision(precision),
        jax.local_device_count(),
    )


def prototypes(size: int, _: str) -> Job:
    """`size` Thomson steps on 1,154 prototypes of 512 dimensions."""
    start = np.random.default_rng(0).normal(size=(workloads.FOLDS, workloads.DIM))
    flops = 4 * workloads.FOLDS**2 * workloads.DIM * size
    return Job(lambda: thomson_prototypes(start, PrototypeConfig(steps=size)), size, "steps", flops, "float32", 1)


def search(size: int, _: str) -> Job:
    """The 10 best of `size` templates of 512 dimensions, for each of 1,000 queries."""
    templates = workloads.random_library(size)
    queries = np.random.default_rng(1).normal(size=(SEARCH_QUERIES, workloads.DIM)).astype(np.float32)
    pairs = SEARCH_QUERIES * size
    return Job(
        lambda: nearest(Points(queries), Points(templates), SEARCH_TOP_K),
        pairs,
        "pairs",
        2 * workloads.DIM * pairs,
        "float32",
        1,
    )


# Each task with its usual size on a CPU and on an accelerator.
TASKS: dict[str, tuple[Callable[[int, str], Job], int, int]] = {
    "train": (functools.partial(train, "foldhsphere"), 12, 253),
    "cnn_blstm": (functools.partial(train, "deepsvm_pssm"), 24, 253),
    "dcnn_blstm": (functools.partial(train, "deepsvm_contacts"), 4, 253),
    "encoder": (encoder, 1024, 16_133),
    "esm": (esm, 128, 4096),
    "prototypes": (prototypes, 200, 1020),
    "search": (search, 1_000_000, 1_000_000),
}
