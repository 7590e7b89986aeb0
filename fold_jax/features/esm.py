"""ESM-2 (Lin et al. 2023): its alphabet, its transformer block, and a pass through the blocks."""

import functools
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from fold_jax.features.attention import Attention, Spans
from fold_jax.numerics import on_cpu, product

CONTEXT = 1022  # residues; with the two end tokens, the 1,024 that ESM-2 was trained on
_START, _END, _FIRST_RESIDUE = 0, 2, 4
_ALPHABET = "LAGVSERTIDPKQNFYMHWCXBUZO"
_TOKENS = np.full(256, _FIRST_RESIDUE + _ALPHABET.index("X"), np.int32)  # J has no token of its own
_TOKENS[list(_ALPHABET.encode())] = _FIRST_RESIDUE + np.arange(len(_ALPHABET))
# Training zeroed 80% of the 15% of tokens that it masked; inference scales to match.
_TOKEN_DROPOUT_SCALE = 1 - 0.15 * 0.8
EPSILON = 1e-5


def tokenize(sequence: str) -> np.ndarray:
    """Token numbers, between a start and an end token."""
    return np.r_[_START, _TOKENS[np.frombuffer(sequence.encode(), np.uint8)], _END].astype(np.int32)


class Linear(nn.Module):
    """A dense layer whose kernel is [out, in] as published, so that loading transposes nothing."""

    features: int
    dtype: str

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.normal(0.02), (self.features, inputs.shape[-1]))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return product("ni,oi->no", inputs, kernel, self.dtype) + bias


def rotate(heads: jax.Array, positions: jax.Array) -> jax.Array:
    """Rotary position embedding of [token, head, dim]. ESM-2 was trained with its frequencies in float16."""
    dim = heads.shape[-1]
    frequencies = (10_000 ** (-np.arange(0, dim, 2) / dim)).astype(np.float16).astype(float)
    angles = np.arange(CONTEXT + 2)[:, None] * frequencies
    cos, sin = (jnp.asarray(wave(angles), jnp.float32)[positions, None] for wave in (np.cos, np.sin))
    first, second = jnp.split(heads, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def gelu(inputs: jax.Array) -> jax.Array:
    """Equals `jax.nn.gelu` without its approximation, which goes through the slower erfc."""
    return inputs * (0.5 + 0.5 * jax.lax.erf(inputs * 0.5**0.5))


def contact_logits(maps: jax.Array, lengths: jax.Array, regression: jax.Array) -> jax.Array:
    """One layer's share of the contact head's logits, from its [batch, head, length, length] attention.

    The head is linear in each map, once that is made symmetric and its average product is taken off, so no
    layer's maps need outlive it. Adding the transpose, which makes them symmetric, is left to `contact_map`.
    """
    places = jnp.arange(maps.shape[-1])
    real = ((places > 0) & (places < lengths[:, None] - 1)).astype(jnp.float32)
    sums = ((maps * real[:, None, None]).sum(-1) + (maps * real[:, None, :, None]).sum(-2)) * real[:, None]
    shares = sums * regression[:, None] / jnp.maximum(sums.sum(-1, keepdims=True), 1e-30)
    mixed = sum(weight * maps[:, head] for head, weight in enumerate(regression))
    return mixed - product("bhq,bhk->bqk", shares / 2, sums, "float32")


@jax.jit
def contact_map(logits: jax.Array, bias: jax.Array) -> jax.Array:
    """The chance of each contact, from the sum of all layers' `contact_logits`."""
    return jax.nn.sigmoid(logits + logits.swapaxes(1, 2) + bias)


class Block(nn.Module):
    """Self-attention and a feed-forward network, each behind a layer norm, on [token, channel].

    Gives the new states and, with the contact head's `regression` on its heads, its share of the contact logits.
    """

    heads: int
    dtype: str
    attention: Attention = Attention()

    @nn.compact
    def __call__(self, states: jax.Array, spans: Spans, regression: jax.Array | None = None) -> tuple:
        width = states.shape[-1]
        dim = width // self.heads
        linear = functools.partial(Linear, dtype=self.dtype)
        norm = functools.partial(nn.LayerNorm, EPSILON, use_fast_variance=False)

        normed = norm(name="attention_norm")(states)
        query, key, value = (
            linear(width, name=name)(normed).reshape(-1, self.heads, dim) for name in ("query", "key", "value")
        )
        query, key = rotate(query * dim**-0.5, spans.positions), rotate(key, spans.positions)
        attended, maps = self.attention(query, key, value, spans, self.dtype, maps=regression is not None)
        states += linear(width, name="attention_output")(attended.reshape(-1, width))

        hidden = linear(4 * width, name="expand")(norm(name="feed_forward_norm")(states))
        states += linear(width, name="contract")(gelu(hidden))
        return states, None if regression is None else contact_logits(maps, spans.lengths, regression)


@jax.jit
def _embed_tokens(table: jax.Array, tokens: jax.Array) -> jax.Array:
    return table[tokens] * _TOKEN_DROPOUT_SCALE


@functools.cache
def jitted(block: Block) -> Any:
    """`(params, states, spans)` to the block's results. It consumes the states.

    A first run compiles it for several shapes. On a CPU the compiler's further passes gain nothing, and for
    ESM-2 150M they double that wait. Left to itself, it would use only half of each AVX-512 register.
    """

    def apply(params: Any, states: jax.Array, spans: Spans) -> Any:
        return block.apply({"params": params}, states, spans, params.get("contact_regression"))

    options = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512} if on_cpu() else None
    return jax.jit(apply, donate_argnums=1, compiler_options=options)


@jax.jit
def average_runs(states: jax.Array, runs: jax.Array) -> jax.Array:
    """Tokens at zero mean and unit variance, and their float16 mean over each of [run, token]. -1 is no token."""
    standard = jax.nn.standardize(states - states.mean(-1, keepdims=True), epsilon=EPSILON)
    real = runs[..., None] >= 0
    return (jnp.where(real, standard[runs], 0).sum(1) / jnp.maximum(real.sum(1), 1)).astype(jnp.float16)


def block_outputs(block: Block, weights: Any, tokens: jax.Array, spans: Spans) -> Iterator[tuple]:
    """Each block's states, which the next one consumes, and its contact logits if its weights have that head.

    One compiled block serves every layer. A scan would too, but it copies each layer's weights.
    """
    states = _embed_tokens(weights["tokens"], tokens)
    for params in weights["blocks"]:
        states, contacts = jitted(block)(params, states, spans)
        yield states, contacts
