import dataclasses
import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cosine

from fold_jax import hardware
from fold_jax.models import convolution
from fold_jax.models.cells import GRU, LSTM
from fold_jax.models.embedder import Embedder
from fold_jax.models.encoder import Encoder, EncoderConfig
from fold_jax.models.images import PooledConv, crop
from fold_jax.models.lanes import share_out
from fold_jax.models.layers import Conv, MaskedBatchNorm, dropout, max_pool
from fold_jax.models.recurrent import Recurrent
from fold_jax.training.config import load_config

KEY = jax.random.key(0)
SMALL = functools.partial(EncoderConfig, filters=(4, 6), units=5, dim=7)
PROFILE = SMALL(network="cnn_blstm", length=30, widths=(3, 5), pools=(2, 2), summary="flat", dense=6)
IMAGE = dataclasses.replace(PROFILE, network="dcnn_blstm", length=14, strides=(2, 1), pools=(2, 1), position_dense=3)
TORCH_NAMES = {
    "input_kernel": "weight_ih",
    "input_bias": "bias_ih",
    "state_kernel": "weight_hh",
    "state_bias": "bias_hh",
}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def gradients(function, *arguments):
    """The outputs, and the gradients of a random weighting of them."""

    def loss(*arguments):
        outputs = function(*arguments)
        return sum((array * normal(*array.shape, seed=1)).sum() for array in jax.tree.leaves(outputs)), outputs

    return jax.jit(jax.grad(loss, range(len(arguments)), has_aux=True))(*arguments)


def recurrent_gradients(layer, inputs, lengths):
    shapes = jax.eval_shape(layer.init, KEY, inputs, lengths)["params"]
    params = {name: normal(*shapes[name].shape, seed=seed) / layer.units**0.5 for seed, name in enumerate(shapes)}
    return params, gradients(lambda params, inputs: layer.apply({"params": params}, inputs, lengths), params, inputs)


@pytest.mark.parametrize(("kind", "bidirectional", "rows"), [("GRU", False, 4), ("GRU", True, 37), ("LSTM", True, 37)])
def test_gru_and_lstm_equal_pytorch_gradients_included(kind, bidirectional, rows):
    torch = pytest.importorskip("torch")
    inputs, lengths = normal(rows, 45, 3), np.resize([19, 1, 8, 33, 45, 20, 20], rows)  # 37 rows share lanes
    layer = Recurrent({"GRU": GRU, "LSTM": LSTM}[kind], 5, bidirectional)
    params, ((d_params, d_inputs), outputs) = recurrent_gradients(layer, inputs, lengths)

    theirs = getattr(torch.nn, kind)(3, 5, batch_first=True, bidirectional=bidirectional)
    twins = {}
    for name, array in params.items():
        direction, part = name.split("_", 1)
        twins[name] = getattr(theirs, f"{TORCH_NAMES[part]}_l0{'_reverse' * (direction == 'backward')}")
        twins[name].data = torch.tensor(np.array(array).T)
    tensor = torch.tensor(inputs, requires_grad=True)
    states, last = theirs(torch.nn.utils.rnn.pack_padded_sequence(tensor, lengths, True, enforce_sorted=False))
    states = torch.nn.utils.rnn.pad_packed_sequence(states, True, total_length=45)[0]
    expected = torch.cat(list(last[0] if kind == "LSTM" else last), dim=1), states
    sum((array * torch.tensor(normal(*array.shape, seed=1))).sum() for array in expected).backward()

    for ours, array in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(ours, array.detach(), atol=1e-5)
    np.testing.assert_allclose(d_inputs, tensor.grad, atol=1e-5)
    for name, twin in twins.items():
        np.testing.assert_allclose(d_params[name], twin.grad.numpy().T, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("cell", [GRU, LSTM])
def test_bfloat16_recurrence_has_the_gradients_of_float32(cell):
    inputs, lengths = normal(3, 100, 16), np.array([100, 60, 7])
    exact, fast = (
        recurrent_gradients(Recurrent(cell, 32, False, kind), inputs, lengths)[1] for kind in ("float32", "bfloat16")
    )
    for first, second in zip(jax.tree.leaves(exact), jax.tree.leaves(fast), strict=True):
        assert cosine(first.ravel(), second.ravel()) > 0.999


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_wide_coarse_recurrence_infers_in_int8_close_to_float32(monkeypatch, dtype):
    monkeypatch.setattr("fold_jax.models.recurrent._WIDE", 48)
    inputs, lengths = normal(3, 200, 16), np.array([200, 60, 7])
    params, (_, exact) = recurrent_gradients(Recurrent(GRU, 48, False), inputs, lengths)

    def last(coarse):
        return Recurrent(GRU, 48, False, dtype, coarse).apply({"params": params}, inputs, lengths)[0]

    assert cosine(jax.jit(last, static_argnums=0)(True), exact[0]).min() > 0.9999
    assert ["i8[" in str(jax.make_jaxpr(last, static_argnums=0)(coarse)) for coarse in (True, False)] == [True, False]


@pytest.mark.skipif(not hardware.int8_suits("auto"), reason="this processor has no AVX2")
def test_an_embedder_uses_int8_unless_float32_is_asked_for(monkeypatch):
    monkeypatch.setattr("fold_jax.models.recurrent._WIDE", 6)
    config, features = SMALL(units=6), normal(1, 16, 3)
    apply, variables = network(config)
    exact = apply(features, np.array([16]))[0]
    asked, auto = (Embedder(config, variables, precision)([tuple(features)]) for precision in ("float32", "auto"))
    np.testing.assert_allclose(asked, exact / np.linalg.norm(exact), atol=1e-6)
    assert np.abs(auto - asked).max() > 1e-5 and cosine(auto, asked) > 0.999


@given(st.lists(st.integers(0, 9), min_size=11, max_size=11))
def test_rows_in_lanes_never_overlap_and_fill_them_evenly(lengths):
    firsts = jax.jit(share_out, static_argnums=1)(np.array(lengths), 4).tolist()
    places = [first + 4 * step for first, length in zip(firsts, lengths, strict=True) for step in range(length)]
    filled = np.bincount(np.array(places, int) % 4, minlength=4)
    assert sorted(places) == sorted(lane + 4 * step for lane in range(4) for step in range(filled[lane]))
    assert np.ptp(filled) <= max(lengths) and filled.max() <= 3 * max(lengths)


@pytest.mark.parametrize(
    ("fast", "side", "channels", "width", "stride"),
    [("by_windows", 12, 1, 5, 2), ("winograd", 13, 5, 3, 1), ("winograd", 56, 3, 5, 2), ("winograd", 9, 3, 5, 2)],
)
def test_fast_image_convolutions_equal_xlas(fast, side, channels, width, stride):
    arrays = normal(side, side, 2, channels), normal(width, width, channels, 4, seed=2)
    ours = gradients(functools.partial(getattr(convolution, fast), stride=stride), *arrays)
    theirs = gradients(functools.partial(convolution.plain, stride=stride, dtype="float32"), *arrays)
    for first, second in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert np.linalg.norm(first - second) < 3e-4 * np.linalg.norm(second)


@pytest.mark.parametrize("path", ["cpu", "default"])
@pytest.mark.parametrize(("length", "window", "stride"), [(12, 4, 4), (12, 3, 2), (11, 4, 3)])
def test_max_pool_equals_flax_ties_and_gradients_included(length, window, stride, path, monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda **paths: paths[path]())
    inputs = normal(3, length, 5).round()
    ours = gradients(lambda x: max_pool(x, window, stride, 1), inputs)
    theirs = gradients(lambda x: nn.max_pool(x, (window,), (stride,)), inputs)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-6), ours, theirs)


def test_large_images_in_groups_equal_a_plain_convolution_and_pool():
    def plain(kernel):
        outputs = convolution.plain(images, kernel, 2, "float32")
        return nn.max_pool(outputs.transpose(2, 0, 1, 3), (3, 3), (2, 2)).transpose(1, 2, 0, 3)

    # Sums of integers are exact, and these are too large to tie, so both sides pick the same winners.
    images, kernel = (2e4 * normal(128, 128, 32, 1)).round(), (20 * normal(3, 3, 1, 2)).round()
    ours = gradients(lambda kernel: PooledConv(2, 3, 2, 2).apply({"params": {"kernel": kernel}}, images), kernel)
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-2), ours, gradients(plain, kernel))


@pytest.mark.parametrize("extent", [4, 10, 16])
def test_a_crop_is_that_of_the_centred_map_and_moves_only_in_training(extent):
    contacts = 1 + abs(normal(extent, extent))
    images, centred = np.stack([np.pad(contacts, (0, 16 - extent))] * 64), np.pad(contacts, (16 - extent) // 2)
    windows = np.stack([centred[start:, start:][:12, :12] for start in range(5)])
    assert (np.asarray(crop(images, 12, None, 0)) == windows[2]).all()
    moved = np.asarray(crop(images, 12, np.arange(64, dtype=np.uint32), 0))
    matches = (moved[:, None] == windows).all((2, 3))
    assert matches.any(0).all() and matches.any(1).all()


@pytest.mark.parametrize(("channels", "filters", "width"), [(3, 6, 5), (6, 3, 5), (6, 3, 1), (16, 2, 1)])
def test_conv_as_a_matmul_equals_a_convolution(channels, filters, width):
    variables = {"params": {"kernel": normal(width, channels, filters), "bias": normal(filters)}}
    ours, theirs = (
        gradients(conv.apply, variables, normal(2, 9, channels))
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


def test_renormalization_has_the_values_of_inference_and_the_gradient_of_batch_norm():
    inputs, mask = 1 + 2 * normal(4, 9, 3), np.ones((4, 9, 1), bool)
    variables = MaskedBatchNorm().init(KEY, inputs, mask, False)

    def trained(renormalize):
        run = functools.partial(MaskedBatchNorm(renormalize=renormalize).apply, variables, mutable="statistics")
        (d_inputs,), outputs = gradients(lambda inputs: run(inputs, mask, True)[0], inputs)
        return outputs, d_inputs, run(inputs, mask, True)[1]

    (outputs, d_inputs, changed), (_, d_plain, _) = trained(True), trained(False)
    np.testing.assert_allclose(outputs, MaskedBatchNorm().apply(variables | changed, inputs, mask, False), atol=1e-5)
    ratio = np.sqrt(inputs.var((0, 1)) / changed["statistics"]["variance"])
    np.testing.assert_allclose(d_inputs, ratio * d_plain, atol=1e-4)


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
    shapes = jax.eval_shape(encoder.init, KEY, normal(1, 8, 16 if config.takes_images else 3), np.ones(1, int))
    # Away from their starting values, where a zero bias would hide padding that leaks.
    variables = {
        "params": jax.tree.map(lambda array: 0.1 + 0.4 * normal(*array.shape), shapes["params"]),
        "statistics": jax.tree.map(lambda array: 0.3 + 0.3 * abs(normal(*array.shape)), shapes["statistics"]),
    }
    return jax.jit(functools.partial(encoder.apply, variables, mutable="statistics")), variables


VARIANTS = [SMALL(), SMALL(residual=False, bidirectional=False, activation="sigmoid"), SMALL(summary="mean")]
VARIANTS += [dataclasses.replace(PROFILE, summary="mean", position_dense=3)]


@settings(max_examples=25)
@given(st.sampled_from(VARIANTS), st.lists(st.integers(0, 40), min_size=2, max_size=2), st.integers(1, 13))
def test_an_embedding_depends_on_neither_padding_nor_batch_mates(config, mates, length):
    apply, _ = network(config)
    batch = normal(3, 40, 3, seed=length)  # the padding holds noise
    alone = np.where(np.arange(13)[:, None] < length, batch[:1, :13], 0)
    together = apply(batch, np.array([length, *mates]))[0][0]
    np.testing.assert_allclose(together, apply(alone, np.array([length]))[0][0], atol=1e-5)


@pytest.mark.parametrize("config", [VARIANTS[0], PROFILE])
def test_a_training_pass_does_not_depend_on_padding(config):
    apply, _ = network(config)
    batch, lengths, seeds = normal(5, 40, 3), np.array([11, 4, 7, 9, 0]), np.arange(5, dtype=np.uint32)
    wide, tight = apply(batch, lengths, seeds), apply(batch[:4, :11], lengths[:4], seeds[:4])
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-4), (wide[0][:4], wide[1]), tight)


@pytest.mark.parametrize("config", [IMAGE, dataclasses.replace(IMAGE, network="dcnn", position_dense=0)])
def test_padding_rows_change_no_image_and_no_statistic(config):
    apply, _ = network(config)
    batch, lengths, seeds = normal(5, 24, 16), np.array([16, 16, 16, 16, 0]), np.arange(5, dtype=np.uint32)
    wide, tight = apply(batch, lengths, seeds), apply(batch[:4, :16], lengths[:4], seeds[:4])
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-4), (wide[0][:4], wide[1]), tight)
    assert tight[0].std(0).min() > 0.01


@pytest.mark.parametrize("config", [PROFILE, IMAGE])
def test_the_backward_pass_lowers_for_accelerators(config, accelerator):
    encoder, features = Encoder(config, "bfloat16"), normal(2, 16, 16 if config.takes_images else 3)

    def loss(variables):
        return encoder.apply(variables, features, np.array([16, 0]), np.uint32([1, 2]), mutable="statistics")[0].sum()

    traced = jax.jit(jax.grad(loss)).trace(network(config)[1])
    assert "bf16" in traced.lower(lowering_platforms=(accelerator,)).as_text()


@pytest.mark.parametrize("name", ["deepsvm_pssm", "deepsvm_psfm", "deepsvm_contacts", "deepfr"])
@pytest.mark.parametrize("suffix", ["", "_cpu"])
def test_each_config_takes_its_track_to_1024_units(name, suffix):
    config = load_config(name + suffix)
    features = jax.ShapeDtypeStruct((2, 24, config.features.parts()[0].width), np.float16)
    embeddings, _ = jax.eval_shape(Encoder(config.encoder).init_with_output, KEY, features, np.ones(2, int))
    assert (embeddings.shape, config.encoder.takes_images) == ((2, 1024), config.features.tracks == ("contacts",))


def test_the_embedder_keeps_the_order_of_its_input():
    apply, variables = network(VARIANTS[0])
    arrays = [normal(length, 3, seed=length) for length in (5, 40, 13)]
    vectors = Embedder(VARIANTS[0], variables, "float32")([(array[:, :1], array[:, 1:]) for array in arrays])
    for vector, array in zip(vectors, arrays, strict=True):
        expected = apply(array[None], np.array([len(array)]))[0][0]
        np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-5)
