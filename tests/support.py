"""What several test files make or need."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public data sets are not in ../shared/data")
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
TINY = {
    "precision": "float32",
    "features.layers": (1, 2),
    "encoder.filters": (6, 12),
    "encoder.units": 10,
    "encoder.dim": 16,
    "features.stride": 3,
    "shortcut.dim": 3,
    "sampling.batch_size": 14,
    "sampling.crop": 0.2,
    "softmax.epochs": 2,
    "prototypes.steps": 50,
    "lmcl.epochs": 6,
    "lmcl.learning_rate": 0.01,
    "checkpoint_every": 10,
}


def random_sequence(random, length, letters=AMINO_ACIDS):
    return "".join(random.choice(list(letters), length))


def write_domains(path):
    """Four folds of two superfamilies of five families of three domains. Each fold favours its own letters."""
    random = np.random.default_rng(0)
    with path.open("w") as out:
        for number, (fold, superfamily, family, _) in enumerate(np.ndindex(4, 2, 5, 3)):
            letters = AMINO_ACIDS + AMINO_ACIDS[5 * fold : 5 * fold + 5] * 8
            sequence = random_sequence(random, random.integers(20, 60), letters)
            out.write(f">d{number} a.{fold + 1}.{superfamily + 1}.{family + 1}\n{sequence}\n")
    return path


def write_esm(folder, seed=0, width=24, heads=3, depth=3):
    """A random ESM-2 in the publisher's layout."""
    random = np.random.default_rng(seed)
    shapes = {"embeddings.word_embeddings.weight": (33, width)}
    parts = {f"attention.{name}": (width, width) for name in ("self.query", "self.key", "self.value", "output.dense")}
    parts |= {"intermediate.dense": (4 * width, width), "output.dense": (width, 4 * width)}
    parts |= {"attention.LayerNorm": (width,), "LayerNorm": (width,)}
    for layer in range(depth):
        for name, shape in parts.items():
            shapes |= {f"encoder.layer.{layer}.{name}.weight": shape, f"encoder.layer.{layer}.{name}.bias": shape[:1]}
    spread = {name: 1 if "embeddings" in name or "Norm.weight" in name else 0.15 for name in shapes}
    tensors = {
        f"esm.{name}": random.normal(0, spread[name], shape).astype(np.float32) for name, shape in shapes.items()
    }
    frequencies = (10_000 ** -np.arange(0, 1, 2 * heads / width)).astype(np.float16).astype(np.float32)
    tensors["esm.encoder.layer.0.attention.self.rotary_embeddings.inv_freq"] = frequencies
    heads_of = {"esm.encoder.emb_layer_norm_after": (width,), "esm.contact_head.regression": (1, depth * heads)}
    for name, shape in (heads_of | {"lm_head.dense": (width, width), "lm_head.layer_norm": (width,)}).items():
        tensors[f"{name}.weight"] = random.normal(0, 0.3 if "lm_head" in name else 3, shape).astype(np.float32)
        tensors[f"{name}.bias"] = random.normal(0, 0.15, shape[:1]).astype(np.float32)
    tensors["lm_head.bias"] = random.normal(0, 0.15, 33).astype(np.float32)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = {
        "model_type": "esm",
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": heads,
        "num_hidden_layers": depth,
        "position_embedding_type": "rotary",
        "token_dropout": True,
        "layer_norm_eps": 1e-5,
        "vocab_size": 33,
        "pad_token_id": 1,
        "mask_token_id": 32,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def start_python(*arguments, devices=1, **environment):
    """Another process, with its own number of CPU devices."""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)} | environment
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process, status=0):
    try:
        out, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, errors
    return out, errors


def train_arguments(workdir, overrides):
    return ["train", "--config", "tiny", "--workdir", workdir, *(f"--config.{k}={v}" for k, v in overrides.items())]


def table_rows(table):
    return list(csv.DictReader(io.StringIO(table), delimiter="\t"))


def cosine(first, second):
    first, second = np.float64(first), np.float64(second)
    return (first * second).sum(-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)
