"""Stand-ins for PSI-BLAST and SCRATCH: ESM-2's language-model head as a profile, and a probe of its vectors."""

import math
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import load_file

from fold_jax.errors import FoldJaxError
from fold_jax.features import esm
from fold_jax.features.tracks import AMINO_ACIDS, BACKGROUND
from fold_jax.numerics import product

PROBES = Path(__file__).parents[1] / "pretrained" / "probes"
_COLUMNS = esm.tokenize(AMINO_ACIDS)[1:-1]
# ESM-2 was asked about a residue that it could see if that had been kept or, as often, drawn from 25 letters.
# By Bayes' rule, seeing a letter multiplies its odds by 26.
_SEEN = math.log(26)


@jax.jit
def profile(head: Any, table: jax.Array, states: jax.Array, tokens: jax.Array, runs: jax.Array) -> dict[str, jax.Array]:
    """The `psfm` and `pssm` of the last block's states: in one pass, about what masking each residue would give."""
    norm = nn.LayerNorm(esm.EPSILON, use_fast_variance=False)
    hidden = norm.apply({"params": head["final_norm"]}, states[runs[:, 0]])
    hidden = esm.Linear(states.shape[-1], "float32").apply({"params": head["dense"]}, hidden)
    hidden = norm.apply({"params": head["norm"]}, esm.gelu(hidden))  # type: ignore[arg-type]
    decoder = {"kernel": table[_COLUMNS], "bias": head["bias"][_COLUMNS]}
    logits = esm.Linear(len(_COLUMNS), "float32").apply({"params": decoder}, hidden)
    logs = jax.nn.log_softmax(logits - _SEEN * (tokens[runs] == _COLUMNS))
    return {"psfm": jnp.exp(logs), "pssm": (logs - np.log(BACKGROUND)) * (2 / math.log(2))}


def probe_layers(depth: int) -> tuple[int, int]:
    """The layers that the probe reads, side by side."""
    return 2 * depth // 3, depth


def load_probe(fingerprint: str, name: str) -> dict[str, np.ndarray]:
    """The shipped probe of the ESM-2 with that fingerprint."""
    if not (path := PROBES / f"{fingerprint}.safetensors").exists():
        raise FoldJaxError(f"{name}: no structure and exposure probe ships for this ESM-2; see docs/features.md")
    return load_file(path)


@jax.jit
def probe(weights: Any, vectors: list[jax.Array]) -> dict[str, jax.Array]:
    """The chance of each `structure` and `exposure` state, by logistic regression on each residue's vectors."""
    inputs = jnp.concatenate(vectors, axis=-1)
    logits = product("nc,cs->ns", inputs, weights["kernel"], "float32") + weights["bias"]
    return {"structure": jax.nn.softmax(logits[..., :3]), "exposure": jax.nn.softmax(logits[..., 3:])}
