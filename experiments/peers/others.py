"""The peers of the ESM-2, prototype and search benchmarks."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from fold_jax.benchmarks import tasks, workloads
from peers.embed import embed_sorted, prepare
from peers.network import DEVICE


def esm(size: int, precision: str, tokens: int) -> tuple[Callable[[], object], int]:
    """All 30 layers of transformers' ESM-2 150M, with random weights, in batches of about `tokens` tokens."""
    from transformers import EsmConfig, EsmModel

    shape = workloads.RandomEsm
    config = EsmConfig(
        vocab_size=33,
        hidden_size=shape.width,
        intermediate_size=4 * shape.width,
        num_hidden_layers=shape.depth,
        num_attention_heads=shape.heads,
        position_embedding_type="rotary",
        token_dropout=True,
        pad_token_id=1,
        mask_token_id=32,
    )
    model, sequences = prepare(EsmModel(config, add_pooling_layer=False), precision), workloads.random_sequences(size)
    return lambda: embed_sorted(model, sequences, tokens), sum(map(len, sequences))


def prototypes(size: int, form: str) -> tuple[Callable[[], object], int]:
    """Equation 6 under Adam: `pdist` over all pairs as the equation is written, or `gram` as a matrix product."""
    points = torch.randn(workloads.FOLDS, workloads.DIM, device=DEVICE, requires_grad=True)
    optimizer = torch.optim.Adam([points], 1e-3)
    diagonal = torch.eye(len(points), device=DEVICE) * 1e9

    def run() -> float:
        for _ in range(size):
            units = functional.normalize(points)
            if form == "pdist":
                energy = torch.pdist(units).pow(-2).sum()
            else:
                energy = (2 - 2 * units @ units.T + diagonal).reciprocal().sum() / 2
            optimizer.zero_grad()
            energy.backward()
            optimizer.step()
        return energy.item()

    return run, size


def search(size: int, block: int) -> tuple[Callable[[], object], int]:
    """NumPy's blocked matmul and partition, on unit float32 templates that are already in memory."""
    templates = workloads.random_library(size).astype(np.float32)
    templates /= np.sqrt(np.einsum("td,td->t", templates, templates))[:, None]
    queries = np.random.default_rng(1).normal(size=(tasks.SEARCH_QUERIES, workloads.DIM)).astype(np.float32)
    top_k = tasks.SEARCH_TOP_K

    def run() -> np.ndarray:
        scores, positions = [], []
        for start in range(0, size, block):
            products = queries @ templates[start : start + block].T
            best = np.argpartition(products, -top_k, axis=1)[:, -top_k:]
            scores.append(np.take_along_axis(products, best, axis=1))
            positions.append(start + best)
        return np.take_along_axis(np.hstack(positions), np.argsort(-np.hstack(scores), axis=1)[:, :top_k], axis=1)

    return run, tasks.SEARCH_QUERIES * size
