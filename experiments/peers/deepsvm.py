"""DeepSVM-fold's two networks in PyTorch, with the layers, sizes and batches of `fold-jax benchmark`."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from fold_jax.benchmarks import workloads
from fold_jax.models.config import EncoderConfig
from fold_jax.training.config import Config, load_config
from peers.network import DEVICE, pad, prepare

torch.backends.cudnn.benchmark = True


def head(config: EncoderConfig, inputs: int) -> nn.Sequential:
    """From the flattened positions to the folds' logits."""
    return nn.Sequential(
        *(nn.Flatten(), nn.Linear(inputs, config.dense), nn.BatchNorm1d(config.dense), nn.ReLU(inplace=True)),
        *(nn.Dropout(config.dropout), nn.Linear(config.dense, config.dim), nn.BatchNorm1d(config.dim), nn.Tanh()),
        *(nn.Dropout(config.dropout), nn.Linear(config.dim, workloads.FOLDS)),
    )


class CnnBlstm(nn.Module):
    """Without `packed` its LSTM runs on through the padding, as Keras's does. Its batch norm counts padding."""

    def __init__(self, config: EncoderConfig, packed: bool) -> None:
        super().__init__()
        (filters,), (width,), (self.pool,) = config.filters, config.widths, config.pools
        self.length, self.packed = config.length, packed
        # As an image of one row, it can stay channels-last from the input to the LSTM.
        self.layer = nn.Sequential(
            *(nn.Conv2d(20, filters, (1, width), padding=(0, width // 2)), nn.MaxPool2d((1, self.pool))),
            *(nn.BatchNorm2d(filters), nn.ReLU(inplace=True), nn.Dropout(config.dropout)),
        ).to(memory_format=torch.channels_last)
        self.lstm = nn.LSTM(filters, config.units, batch_first=True, bidirectional=True)
        self.head = head(config, self.length // self.pool * 2 * config.units)

    def forward(self, features: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        features = functional.pad(features, (0, 0, 0, self.length - features.shape[1]))
        hidden = self.layer(features[:, None].permute(0, 3, 1, 2))[:, :, 0].transpose(1, 2)
        if not self.packed:
            return self.head(self.lstm(hidden)[0])
        steps = -(-lengths.clamp(max=self.length) // self.pool)
        states, _ = self.lstm(nn.utils.rnn.pack_padded_sequence(hidden, steps, True, enforce_sorted=False))
        return self.head(nn.utils.rnn.pad_packed_sequence(states, True, total_length=hidden.shape[1])[0])


class DcnnBlstm(nn.Module):
    """Its pools come before batch norm, as ours do. One crop serves a whole batch, which costs nothing."""

    def __init__(self, config: EncoderConfig, channels_last: bool) -> None:
        super().__init__()
        self.side, self.layout = config.length, torch.channels_last if channels_last else torch.contiguous_format
        self.layers, channels = nn.Sequential(), 1
        for filters, width, stride, pool in zip(
            config.filters, config.widths, config.strides, config.pools, strict=True
        ):
            self.layers.append(nn.Conv2d(channels, filters, width, stride, width // 2, bias=False))
            self.layers.extend([nn.MaxPool2d(pool + 1, pool)] * (pool > 1))
            self.layers.extend([nn.BatchNorm2d(filters), nn.ReLU(inplace=True)])
            channels = filters
        rows = self.layers(torch.zeros(1, 1, self.side, self.side)).shape[-1]
        self.layers.append(nn.Dropout(config.dropout)).to(memory_format=self.layout)
        self.lstm = nn.LSTM(rows * channels, config.units, batch_first=True, bidirectional=True)
        self.position_dense = nn.Linear(2 * config.units, config.position_dense)
        self.head = head(config, rows * config.position_dense)

    def forward(self, images: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        hidden = self.layers(images[:, None, : self.side, : self.side].sqrt().to(memory_format=self.layout))
        return self.head(self.position_dense(self.lstm(hidden.permute(0, 2, 3, 1).flatten(2))[0]).relu())


def _train(config: Config, network: nn.Module, size: int, precision: str) -> tuple[Callable[[], None], int]:
    examples = workloads.examples_for(config)
    _, plans = workloads.spread_of_epoch(examples, config.sampling, size)
    network, dtype, autocast = prepare(network, precision)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, weight_decay=config.weight_decay, fused=True)

    def run() -> None:
        for plan in plans:
            with autocast:
                logits = network(*pad([examples.features[i][0] for i in plan[:, 0]], dtype))
            loss = functional.cross_entropy(logits.float(), torch.from_numpy(examples.folds[plan[:, 0]]).to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()

    return run, sum(map(len, plans))


def cnn_blstm(size: int, precision: str, packed: bool) -> tuple[Callable[[], None], int]:
    config = load_config("deepsvm_pssm")
    return _train(config, CnnBlstm(config.encoder, packed), size, precision)


def dcnn_blstm(size: int, precision: str, channels_last: bool) -> tuple[Callable[[], None], int]:
    config = load_config("deepsvm_contacts")
    return _train(config, DcnnBlstm(config.encoder, channels_last), size, precision)
