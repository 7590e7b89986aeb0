"""Each task runs the code that the verbs run, on a workload that `size` scales."""

import dataclasses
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
from fold_jax.training.config import Config
from fold_jax.training.loop import encoder_variables
from fold_jax.training.parallel import Rates, initial_state, train_step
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


def _paper_network(dtype: str) -> tuple[Classifier, dict[str, Any], int]:
    """The ResCNN-BGRU, its state, and the operations of its forward pass for one residue."""
    classifier = Classifier(EncoderConfig(), workloads.FOLDS, "thomson_lmcl", dtype)
    state = initial_state(classifier, workloads.CHANNELS, seed=0)
    state["statistics"]["prototypes"] = (
        np.random.default_rng(0).normal(size=(workloads.FOLDS, workloads.DIM)).astype(np.float32)
    )
    layers = [params for name, params in state["params"]["encoder"].items() if name != "embedding"]
    return classifier, state, 2 * sum(array.size for array in jax.tree.leaves(layers) if array.ndim > 1)


def train(size: int, precision: str) -> Job:
    """`size` LMCL steps of the paper's ResCNN-BGRU at batch 64, with the batches put together on the way."""
    config = Config()
    classifier, state, flops = _paper_network(hardware.choose_precision(precision, training=True))
    sampler, plans = workloads.spread_of_epoch(config.sampling, size, jax.local_device_count())
    rates = Rates(config.lmcl.learning_rate, config.weight_decay, 0, config.lmcl.scale, config.lmcl.margin)

    # A step from weights on the host is compiled apart from all later ones.
    state, _ = train_step(classifier, state, sampler.assemble(plans[0]), rates)

    def run() -> None:
        nonlocal state
        earlier = None
        for plan in plans:
            state, metrics = train_step(classifier, state, sampler.assemble(plan), rates)
            jax.device_get(earlier)
            earlier = metrics
        jax.block_until_ready(state)

    residues = sum(int(plan[:, 2].sum()) for plan in plans)
    return Job(run, residues, "residues", 3 * flops * residues, classifier.dtype, jax.local_device_count())


def encoder(size: int, precision: str) -> Job:
    """The paper's ResCNN-BGRU on the features of `size` domains."""
    classifier, state, flops = _paper_network(hardware.choose_precision(precision))
    embedder = Embedder(classifier.config, encoder_variables(state), precision)
    features = workloads.random_examples(size).features
    residues = sum(len(parts[0]) for parts in features)
    return Job(
        lambda: embedder(features), residues, "residues", flops * residues, classifier.dtype, jax.local_device_count()
    )


def esm(size: int, precision: str) -> Job:
    """All 30 layers of ESM-2 150M, with random weights, on `size` sequences."""
    weights = workloads.RandomEsm()
    extractor = Extractor(FeatureConfig(layers=(weights.depth,)), precision, weights)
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
TASKS = {
    "train": (train, 12, 253),
    "encoder": (encoder, 1024, 16_133),
    "esm": (esm, 128, 4096),
    "prototypes": (prototypes, 200, 1020),
    "search": (search, 1_000_000, 1_000_000),
}
