import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cosine

from fold_jax.models.embedder import Embedder
from fold_jax.models.encoder import Encoder, EncoderConfig
from fold_jax.models.layers import Conv, MaskedBatchNorm, dropout
from fold_jax.models.recurrent import GRU

KEY = jax.random.key(0)
SMALL = functools.partial(EncoderConfig, filters=(4, 6), units=5, dim=7)
TORCH_NAMES = {
    "input_kernel": "weight_ih",
    "input_bias": "bias_ih",
    "state_kernel": "weight_hh",
    "state_bias": "bias_hh",
}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def gru_gradients(gru, params, inputs, lengths, weights):
    def loss(params, inputs):
        outputs = jnp.stack(gru.apply({"params": params}, inputs, lengths))
        return (outputs * weights).sum(), outputs

    return jax.jit(jax.grad(loss, (0, 1), has_aux=True))(params, inputs)


@pytest.mark.parametrize("bidirectional", [False, True])
def test_gru_equals_pytorch_gradients_included(bidirectional):
    torch = pytest.importorskip("torch")
    inputs, lengths = normal(4, 45, 3), np.array([19, 1, 8, 33])
    gru = GRU(5, bidirectional)
    params = gru.init(KEY, inputs, lengths)["params"]
    weights = normal(2, 4, 5 * (1 + bidirectional), seed=1)
    (d_params, d_inputs), outputs = gru_gradients(gru, params, inputs, lengths, weights)

    theirs = torch.nn.GRU(3, 5, batch_first=True, bidirectional=bidirectional)
    twins = {}
    for name, array in params.items():
        direction, part = name.split("_", 1)
        twins[name] = getattr(theirs, f"{TORCH_NAMES[part]}_l0{'_reverse' * (direction == 'backward')}")
        twins[name].data = torch.tensor(np.array(array).T)
    tensor = torch.tensor(inputs, requires_grad=True)
    states, last = theirs(torch.nn.utils.rnn.pack_padded_sequence(tensor, lengths, True, enforce_sorted=False))
    mean = torch.nn.utils.rnn.pad_packed_sequence(states, True)[0].sum(1) / torch.tensor(lengths)[:, None]
    expected = torch.stack([torch.cat(list(last), dim=1), mean])
    (expected * torch.tensor(weights)).sum().backward()

    np.testing.assert_allclose(outputs, expected.detach(), atol=1e-5)
    np.testing.assert_allclose(d_inputs, tensor.grad, atol=1e-5)
    for name, twin in twins.items():
        np.testing.assert_allclose(d_params[name], twin.grad.numpy().T, atol=1e-5, err_msg=name)


def test_bfloat16_gru_has_the_gradients_of_float32():
    inputs, lengths, weights = normal(3, 100, 16), np.array([100, 60, 7]), normal(2, 3, 64, seed=1)
    params = GRU(32, True).init(KEY, inputs, lengths)["params"]
    exact, fast = (
        gru_gradients(GRU(32, True, kind), params, inputs, lengths, weights) for kind in ("float32", "bfloat16")
    )
    for first, second in zip(jax.tree.leaves(exact), jax.tree.leaves(fast), strict=True):
        assert cosine(first.ravel(), second.ravel()) > 0.999


@pytest.mark.parametrize(("channels", "filters", "width"), [(3, 6, 5), (6, 3, 5), (6, 3, 1)])
def test_conv_as_a_matmul_equals_a_convolution(channels, filters, width):
    inputs, weights = normal(2, 9, channels), normal(2, 9, filters, seed=1)
    variables = {"params": {"kernel": normal(width, channels, filters), "bias": normal(filters)}}
    ours, theirs = (
        jax.jit(jax.value_and_grad(lambda v, x, conv=conv: (conv.apply(v, x) * weights).sum(), (0, 1)))(
            variables, inputs
        )
        for conv in (Conv(filters, width), nn.Conv(filters, (width,), precision="highest"))
    )
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-4), ours, theirs)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 6), min_size=3, max_size=3).filter(lambda lengths: sum(lengths) > 2))
def test_batch_norm_counts_real_residues_only(lengths):
    mask = np.arange(6) < np.array(lengths)[:, None]
    inputs = np.where(mask[..., None], normal(3, 6, 4), 1e3)
    norm = MaskedBatchNorm()
    outputs, _ = norm.apply(norm.init(KEY, inputs, mask, False), inputs, mask[..., None], True, mutable="statistics")
    real = inputs[mask]
    np.testing.assert_allclose(outputs[mask], (real - real.mean(0)) / np.sqrt(real.var(0) + 1e-5), atol=1e-3)


def test_dropout_masks_are_independent_and_at_their_rate():
    seeds = np.arange(8, dtype=np.uint32)
    first, second = (np.asarray(dropout(jnp.ones((8, 200, 64)), 0.2, seeds, site)) for site in (0, 1))
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert (first == 0).mean() == pytest.approx(0.2, abs=0.005)
    pairs = [(first, second), (first[1:], first[:-1]), (first[1:], second[:-1]), (first[:, 1:], first[:, :-1])]
    for one, other in [*pairs, (first[..., 1:], first[..., :-1])]:
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.02


@functools.cache
def network(config):
    encoder = Encoder(config)
    variables = jax.jit(encoder.init)(KEY, normal(1, 8, 3), np.ones(1, int))
    # Away from their starting values, where a zero bias would hide padding that leaks.
    variables = jax.tree.map(lambda array: array + 0.3 * abs(normal(*array.shape)), variables)
    return jax.jit(functools.partial(encoder.apply, variables, mutable="statistics")), variables


VARIANTS = [SMALL(), SMALL(residual=False, bidirectional=False, activation="sigmoid"), SMALL(summary="mean")]


@settings(max_examples=25)
@given(st.sampled_from(VARIANTS), st.lists(st.integers(0, 40), min_size=2, max_size=2), st.integers(1, 13))
def test_an_embedding_depends_on_neither_padding_nor_batch_mates(config, mates, length):
    apply, _ = network(config)
    batch = normal(3, 40, 3, seed=length)  # the padding holds noise
    alone = np.where(np.arange(13)[:, None] < length, batch[:1, :13], 0)
    together = apply(batch, np.array([length, *mates]))[0][0]
    np.testing.assert_allclose(together, apply(alone, np.array([length]))[0][0], atol=1e-5)


def test_a_training_pass_does_not_depend_on_padding():
    apply, _ = network(VARIANTS[0])
    batch, lengths, seeds = normal(3, 40, 3), np.array([11, 4, 0]), np.array([5, 6, 7], np.uint32)
    wide, tight = apply(batch, lengths, seeds), apply(batch[:2, :11], lengths[:2], seeds[:2])
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), (wide[0][:2], wide[1]), tight)


def test_the_embedder_keeps_the_order_of_its_input():
    apply, variables = network(VARIANTS[0])
    arrays = [normal(length, 3, seed=length) for length in (5, 40, 13)]
    vectors = Embedder(VARIANTS[0], variables, "float32")([(array[:, :1], array[:, 1:]) for array in arrays])
    for vector, array in zip(vectors, arrays, strict=True):
        expected = apply(array[None], np.array([len(array)]))[0][0]
        np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-5)
