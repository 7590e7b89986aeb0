"""Runs ESM-2 over sequences of any length, in length-sorted batches, on every local device."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from fold_jax import batching, hardware
from fold_jax.errors import FoldJaxError
from fold_jax.features import esm, esm_heads
from fold_jax.features.attention import Attention, Spans
from fold_jax.features.esm_weights import EsmWeights
from fold_jax.features.tracks import FeatureConfig, contact_image, one_hot

VERSION = 1  # goes up when the features of a sequence change, which retires the stores that hold them
_MIN_OVERLAP = 256


def windows(length: int, stride: int = 1) -> list[tuple[slice, slice]]:
    """The fewest equal windows that fit ESM-2's context and overlap, each with the part that it supplies.

    Both count positions of `stride` residues. Neighbours meet in the middle of their overlap, so every
    residue is seen with context on both sides.
    """
    positions, context, overlap = math.ceil(length / stride), esm.CONTEXT // stride, _MIN_OVERLAP // stride
    count = 1 if length <= esm.CONTEXT else math.ceil((positions - overlap) / (context - overlap))
    size = math.ceil((positions + (count - 1) * overlap) / count)
    starts = [window * (positions - size) // max(1, count - 1) for window in range(count)]
    cuts = [0, *((before + size + after) // 2 for before, after in itertools.pairwise(starts)), positions]
    return [(slice(start, start + size), slice(cuts[i], cuts[i + 1])) for i, start in enumerate(starts)]


def _lay_out(tokens: list[np.ndarray], pack: batching.Pack, stride: int) -> tuple[np.ndarray, tuple]:
    """Each sequence's first run of residues; and the tokens end to end, their spans, and every run's tokens."""
    lengths = np.pad(list(map(len, tokens)), (0, pack.rows - len(tokens)))
    starts, counts = np.cumsum(lengths) - lengths, -((2 - lengths[: len(tokens)]) // stride)
    rows = np.repeat(np.arange(pack.rows), lengths)
    columns = np.concatenate(tokens), rows, np.arange(len(rows)) - starts[rows]
    numbers, rows, positions = np.pad(np.stack(columns), ((0, 0), (0, pack.size - len(rows))))
    firsts, runs = np.cumsum(counts) - counts, np.full((min(pack.size, pack.size // stride + pack.rows), stride), -1)
    residues = np.flatnonzero((positions > 0) & (positions < lengths[rows] - 1))
    runs.flat[firsts[rows[residues]] * stride + positions[residues] - 1] = residues
    return firsts, (numbers, Spans(starts, lengths, rows, positions), runs)


def _outputs(
    config: FeatureConfig, block: esm.Block, weights: Any, tokens: jax.Array, spans: Spans, runs: jax.Array
) -> dict:
    """One pack's outputs for each of its runs, by the name of their part; contacts for each row, by their kind."""
    names = dict(zip(config.layers, config.parts_of("layers"), strict=True)) if "layers" in config.tracks else {}
    probed = esm_heads.probe_layers(len(weights["blocks"])) if "probe" in weights else ()
    outputs, vectors, logits = {}, [], 0
    for layer, (states, contacts) in enumerate(esm.block_outputs(block, weights, tokens, spans), 1):
        if layer in names:
            outputs[names[layer].name] = esm.average_runs(states, runs)
        if layer in probed:
            vectors.append(esm.average_runs(states, runs))
        if contacts is not None:
            logits += contacts
    if "language_head" in weights:
        outputs |= esm_heads.profile(weights["language_head"], weights["tokens"], states, tokens, runs)
    if probed:
        outputs |= esm_heads.probe(weights["probe"], vectors)
    if "contact_bias" in weights:
        outputs["contacts"] = esm.contact_map(logits, weights["contact_bias"])
    return outputs


class Extractor:
    """The source of every track from one pass of ESM-2. The blocks are read when the first sequence needs them."""

    def __init__(self, config: FeatureConfig, precision: str = "auto", weights: EsmWeights | None = None) -> None:
        self.weights, self._config = weights or EsmWeights(config.esm), config
        depth, kinds = self.weights.depth, set(config.tracks)
        if "layers" in kinds and not (config.layers and all(1 <= layer <= depth for layer in config.layers)):
            raise FoldJaxError(f"{config.esm} has layers 1 to {depth}, not {config.layers}")
        self._dtype = hardware.choose_precision(precision)
        probed = kinds & {"structure", "exposure"}
        self._probe = esm_heads.load_probe(self.weights.fingerprint, config.esm) if probed else None
        self.key = f"esm2-{self.weights.fingerprint}-v{VERSION}"
        self.parts = config.parts(self.weights.width)

    @functools.cached_property
    def _replicas(self) -> hardware.Replicas:
        kinds, layers = set(self._config.tracks), self._config.layers
        depth = self.weights.depth if kinds - {"layers", "residues"} else max(layers) if "layers" in kinds else 0
        weights = self.weights.load(depth, self._dtype)
        if self._probe:
            weights["probe"] = self._probe
        if kinds & {"pssm", "psfm"}:
            weights["language_head"] = self.weights.language_head()
        if "contacts" in kinds:
            regressions, weights["contact_bias"] = self.weights.contact_head()
            for block, regression in zip(weights["blocks"], regressions, strict=True):
                block["contact_regression"] = regression
        return hardware.Replicas(weights)

    def _blank(self, sequence: str) -> batching.Features:
        config = self._config
        rows = {part.name: config.image for part in config.parts_of("contacts")}
        positions = math.ceil(len(sequence) / config.stride)
        return tuple(
            one_hot(sequence) if name == "residues" else np.zeros((rows.get(name, positions), width), np.float16)
            for name, width in self.parts
        )

    def _jobs(self, tokens: list[np.ndarray]) -> Iterator[hardware.DeviceCall]:
        sizes, lengths = hardware.shapes(), list(map(len, tokens))
        if "contacts" in self._config.tracks:  # every row's maps are alive at once
            batches = batching.batches_by_size(lengths, sizes.positions, sizes.per_octave, sizes.full)
            packs = [batching.Pack(b.indices, b.rows, b.length, b.rows * b.length) for b in batches]
        else:
            packs = list(batching.packs(lengths, sizes.positions, sizes.per_octave if sizes.full else None))
        for pack in packs:
            block = esm.Block(self.weights.heads, self._dtype, Attention(pack.length, sizes.max_logits))
            firsts, arrays = _lay_out([tokens[i] for i in pack.indices], pack, self._config.stride)
            yield (pack.indices, firsts), functools.partial(_outputs, self._config, block), arrays

    @hardware.shrinking
    def __call__(self, sequences: Sequence[str]) -> list[batching.Features]:
        """For each sequence, a float16 [position, channel] of each part."""
        config, stride = self._config, self._config.stride
        features = list(map(self._blank, sequences))
        pieces = [(index, *window) for index, text in enumerate(sequences) for window in windows(len(text), stride)]
        tokens = [esm.tokenize(sequences[index][seen.start * stride : seen.stop * stride]) for index, seen, _ in pieces]
        for (indices, firsts), outputs in self._replicas.map(self._jobs(tokens)):
            for row, (piece, first) in enumerate(zip(indices, firsts, strict=True)):
                (index, seen, kept), residues = pieces[piece], slice(1, len(tokens[piece]) - 1)
                for (name, _), part in zip(self.parts, features[index], strict=True):
                    if name in outputs:
                        part[kept] = outputs[name][first:][kept.start - seen.start : kept.stop - seen.start]
                    elif name != "residues":
                        contacts, place = outputs["contacts"][row, residues, residues], seen.start * stride
                        image = contact_image(contacts, config.image, config.pixel, place, len(sequences[index]))
                        np.maximum(part, image, out=part)
        return features
