"""The paper's ResCNN-BGRU in PyTorch: training and inference, on the workloads of `fold-jax benchmark`."""

import dataclasses
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from fold_jax import batching
from fold_jax.benchmarks import workloads
from fold_jax.training.config import Config
from peers.graphs import graphed

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def upload(tensor: torch.Tensor) -> torch.Tensor:
    """Without waiting for the device."""
    return tensor.pin_memory().to(DEVICE, non_blocking=True) if tensor.device.type != DEVICE else tensor


class Layer(nn.Sequential):
    """Its batch norm counts padding, as the authors' does, which is cheaper than leaving it out."""

    def __init__(self, inputs: int, filters: int, width: int) -> None:
        super().__init__(
            nn.Conv1d(inputs, filters, width, padding="same"), nn.ReLU(), nn.BatchNorm1d(filters), nn.Dropout(0.2)
        )


class Network(nn.Module):
    """With `packed`, one bidirectional GRU on packed sequences; without, one a direction on padded ones."""

    def __init__(self, packed: bool) -> None:
        super().__init__()
        self.packed = packed
        self.stem = Layer(workloads.CHANNELS, 256, 1)
        self.blocks = nn.ModuleList(nn.ModuleList([Layer(256, 64, 5), Layer(64, 256, 5)]) for _ in range(2))
        self.grus = nn.ModuleList(nn.GRU(256, 1024, bidirectional=packed) for _ in range(1 if packed else 2))
        self.embedding = nn.Sequential(nn.Linear(2048, workloads.DIM), nn.Tanh(), nn.Dropout(0.2))

    def forward(self, features: torch.Tensor, host_lengths: torch.Tensor) -> torch.Tensor:
        lengths = upload(host_lengths)
        steps, rows = (
            torch.arange(features.shape[1], device=DEVICE)[:, None],
            torch.arange(len(features), device=DEVICE),
        )
        mask = (steps < lengths).T[:, None]
        hidden = self.stem(features.transpose(1, 2)) * mask
        for narrow, wide in self.blocks:
            hidden = hidden + wide(narrow(hidden) * mask) * mask
        hidden = hidden.permute(2, 0, 1).contiguous()
        if self.packed:
            last = list(self.grus[0](nn.utils.rnn.pack_padded_sequence(hidden, host_lengths, enforce_sorted=False))[1])
        else:
            directions = hidden, hidden[(lengths - 1 - steps).clamp(min=0), rows]
            last = [gru(inputs)[0][lengths - 1, rows] for gru, inputs in zip(self.grus, directions, strict=True)]
        return functional.normalize(self.embedding(torch.cat(last, dim=1)).float())


def pad(arrays: list[np.ndarray], dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    padded = nn.utils.rnn.pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True)
    return upload(padded).to(dtype), torch.tensor([len(array) for array in arrays])


def prepare(network: nn.Module, precision: str) -> tuple[nn.Module, torch.dtype, torch.autocast]:
    """`precision` is a type for the weights themselves, or `autocast` for float32 weights and 16-bit products.

    `int8` is for the GRUs of a CPU's inference, and leaves the other layers in float32.
    """
    if precision == "int8":
        network = torch.ao.quantization.quantize_dynamic(network, {nn.GRU})
    dtype = torch.float32 if precision in ("autocast", "int8") else getattr(torch, precision)
    return (
        network.to(DEVICE, dtype),
        dtype,
        torch.autocast(DEVICE, enabled=precision == "autocast", cache_enabled=False),
    )


def train(size: int, precision: str, packed: bool, by_length: bool, graphs: bool) -> tuple[Callable[[], None], int]:
    """Batches by length are the very ones that fold_jax trains on. `graphs` cannot go with `packed`."""
    config = Config()
    sampling = config.sampling if by_length else dataclasses.replace(config.sampling, length_noise=100)
    examples = workloads.random_examples()
    _, plans = workloads.spread_of_epoch(examples, sampling, size)
    network, dtype, autocast = prepare(Network(packed), precision)
    optimizer = torch.optim.Adam(
        network.parameters(), 1e-3, weight_decay=config.weight_decay, fused=by_length, capturable=graphs
    )
    prototypes = functional.normalize(torch.randn(workloads.FOLDS, workloads.DIM, device=DEVICE))

    def step(features: torch.Tensor, lengths: torch.Tensor, folds: torch.Tensor) -> torch.Tensor:
        with autocast:
            embeddings = network(features, lengths)
        margins = config.lmcl.margin * functional.one_hot(folds, workloads.FOLDS)
        loss = functional.cross_entropy(config.lmcl.scale * (embeddings @ prototypes.T - margins), folds)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.detach()

    take_step = graphed(step) if graphs else step

    def run() -> None:
        for plan in plans:
            features, lengths = pad([examples.features[i][0] for i in plan[:, 0]], dtype)
            if graphs:  # fewer shapes, and no argument on the host
                more = batching.bucket_length(features.shape[1], per_octave=8) - features.shape[1]
                features, lengths = functional.pad(features, (0, 0, 0, more)), upload(lengths)
            loss = take_step(features, lengths, upload(torch.from_numpy(examples.folds[plan[:, 0]])))
        loss.item()

    return run, sum(int(plan[:, 2].sum()) for plan in plans)


def encoder(size: int, precision: str, packed: bool, by_length: bool, batch: int) -> tuple[Callable[[], None], int]:
    """Inference in batches of `batch` domains."""
    arrays = [parts[0] for parts in workloads.random_examples(size).features]
    order = np.argsort([len(array) for array in arrays]) if by_length else np.random.default_rng(0).permutation(size)
    network, dtype, autocast = prepare(Network(packed), precision)
    network.eval()

    @torch.inference_mode()
    def run() -> None:
        with autocast:
            parts = [network(*pad([arrays[i] for i in order[at : at + batch]], dtype)) for at in range(0, size, batch)]
        torch.cat(parts).cpu()

    return run, sum(map(len, arrays))
