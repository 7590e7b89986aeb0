import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cosine, random_sequence, write_esm

from fold_jax import FoldJaxError, hardware
from fold_jax.features import esm
from fold_jax.features.attention import Attention, Spans
from fold_jax.features.esm_weights import REVISIONS, EsmWeights
from fold_jax.features.extractor import Extractor, windows
from fold_jax.features.tracks import AMINO_ACIDS, THE_45, FeatureConfig, contact_image, one_hot

SMALLEST = "facebook/esm2_t6_8M_UR50D"
SEQUENCES = ["MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG", "M", "ACDBUZOXKLW"]


@pytest.mark.parametrize("published", [False, True])
def test_equals_transformers(published, esm_folder):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    source, layers = (SMALLEST, (5, 1)) if published else (str(esm_folder), (2, 1))
    theirs = transformers.EsmModel.from_pretrained(source, revision=REVISIONS.get(source)).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALLEST, revision=REVISIONS[SMALLEST])
    ours = Extractor(FeatureConfig(source, layers), "float32")(SEQUENCES)
    for sequence, parts in zip(SEQUENCES, ours, strict=True):
        with torch.no_grad():
            states = theirs(**tokenizer(sequence, return_tensors="pt"), output_hidden_states=True).hidden_states
        for layer, part in zip(layers, parts, strict=True):
            expected = torch.nn.functional.layer_norm(states[layer][0, 1:-1], part.shape[1:])
            np.testing.assert_allclose(part, expected, rtol=1e-3, atol=1e-4)  # one rounding to float16


@pytest.mark.parametrize("published", [False, True])
def test_contacts_and_profiles_equal_transformers(published, esm_folder):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    source = SMALLEST if published else str(esm_folder)
    theirs = transformers.EsmForMaskedLM.from_pretrained(
        source, revision=REVISIONS.get(source), attn_implementation="eager"
    ).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALLEST, revision=REVISIONS[SMALLEST])
    sequences = [SEQUENCES[0], SEQUENCES[0][3:], SEQUENCES[2]]
    ours = Extractor(FeatureConfig(source, tracks=("contacts", "psfm", "pssm"), image=80), "float32")(sequences)
    for sequence, (image, psfm, pssm) in zip(sequences, ours, strict=True):
        tokens = tokenizer(sequence, return_tensors="pt")
        with torch.no_grad():
            contacts = theirs.predict_contacts(tokens.input_ids, tokens.attention_mask)[0]
            logits = theirs(**tokens).logits[0, 1:-1, tokenizer.convert_tokens_to_ids(list(AMINO_ACIDS))]
        np.testing.assert_allclose(image, np.pad(contacts, (0, 80 - len(sequence))), rtol=1e-3, atol=1e-5)
        expected = (logits - np.log(26) * torch.tensor(one_hot(sequence)).float()).softmax(-1)
        np.testing.assert_allclose(psfm, expected, rtol=1e-3, atol=1e-5)
        np.testing.assert_allclose(pssm[:, 0], 2 * np.log2(expected[:, 0].numpy() / 0.078), rtol=1e-3, atol=1e-3)


def test_the_shipped_probe_finds_ubiquitins_helix_and_strands():
    ((residues, _, structure, exposure),) = Extractor(FeatureConfig(SMALLEST, tracks=THE_45))(SEQUENCES[:1])
    assert "".join(np.array(list(AMINO_ACIDS))[residues.argmax(1)]) == SEQUENCES[0]
    assert (structure[23:32].argmax(1) == 0).all()
    assert (structure[[2, 3, 4, 12, 13, 14]].argmax(1) == 1).all()
    assert exposure[[2, 25, 29], 0].min() > 0.5 > exposure[[23, 31, 62], 0].max()


@given(st.integers(1, 90), st.integers(1, 3), st.integers(0, 2**16))
def test_a_contact_shows_in_the_image_whichever_window_saw_it(length, pixel, seed):
    first, second = np.sort(np.random.default_rng(seed).integers(length, size=2))
    contacts = np.zeros((length, length))
    contacts[first, second] = 1
    image = contact_image(contacts, 16, pixel)
    ((row, column),) = np.argwhere(image)
    scale = max(pixel, length / 16)
    assert abs(row - first // scale) <= (scale > pixel) >= abs(column - second // scale)
    np.testing.assert_array_equal(contact_image(contacts[first:, first:], 16, pixel, first, length), image)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_reduced_precision_is_close(precision):
    exact, fast = (
        Extractor(FeatureConfig(SMALLEST, (5,)), kind)(SEQUENCES[:1])[0][0] for kind in ("float32", precision)
    )
    assert cosine(exact, fast).min() > 0.999


@pytest.mark.parametrize("max_logits", [2**30, 1])
def test_an_accelerators_padded_rows_equal_tiles(max_logits, esm_folder, monkeypatch):
    sequences = SEQUENCES + [random_sequence(np.random.default_rng(n), n) for n in (62, 63, 70, 200)]
    extractor = Extractor(FeatureConfig(str(esm_folder), (3,), tracks=("layers", "psfm")), "float32")
    in_tiles = extractor(sequences)
    monkeypatch.setattr(hardware, "shapes", lambda: hardware.Shapes(256, 2, max_logits, full=True))
    jax.tree.map(lambda *both: np.testing.assert_allclose(*both, atol=2e-3), extractor(sequences), in_tiles)


def test_features_do_not_depend_on_the_sequences_packed_beside(esm_folder):
    extractor = Extractor(FeatureConfig(str(esm_folder), (3,), stride=3), "float32")
    sequences = [random_sequence(np.random.default_rng(n), n) for n in (1, 62, 130, 40, 700)]
    for sequence, (together,) in zip(sequences, extractor(sequences), strict=True):
        np.testing.assert_allclose(together, extractor([sequence])[0][0], rtol=1e-3, atol=1e-5)  # float16's last bit


@given(st.integers(1, 40_000) | st.sampled_from([1022, 1023, 1788, 1789]), st.sampled_from([1, 3, 8]))
def test_windows_supply_each_position_once_with_context(length, stride):
    parts = windows(length, stride)
    assert (len(parts) == 1) == (length <= esm.CONTEXT)
    assert (parts[0][1].start, parts[-1][1].stop) == (0, -(-length // stride))
    for seen, kept in parts:
        assert 0 <= seen.start <= kept.start < kept.stop <= seen.stop
        assert min(length, seen.stop * stride) - seen.start * stride <= esm.CONTEXT
    for (seen, kept), (next_seen, next_kept) in itertools.pairwise(parts):
        assert kept.stop == next_kept.start
        assert min(seen.stop - kept.stop, next_kept.start - next_seen.start) >= 127 // stride


@pytest.mark.parametrize("stride", [1, 8])
def test_a_long_sequence_is_its_windows_stitched(esm_folder, stride):
    extractor = Extractor(FeatureConfig(str(esm_folder), (2,), stride), "float32")
    sequence = random_sequence(np.random.default_rng(0), 2003)
    ((whole,),) = extractor([sequence])
    assert len(whole) == -(-2003 // stride)
    for seen, kept in windows(2003, stride):
        ((alone,),) = extractor([sequence[seen.start * stride : seen.stop * stride]])
        np.testing.assert_allclose(whole[kept], alone[kept.start - seen.start : kept.stop - seen.start], atol=4e-3)


def test_a_stride_averages_runs_of_residues(esm_folder):
    every, strided = (Extractor(FeatureConfig(str(esm_folder), (2,), n), "float32")(SEQUENCES) for n in (1, 4))
    for (residues,), (runs,) in zip(every, strided, strict=True):
        expected = [residues[start : start + 4].astype(float).mean(0) for start in range(0, len(residues), 4)]
        np.testing.assert_allclose(runs, expected, atol=2e-3)


def test_the_pass_lowers_for_accelerators(esm_folder, accelerator):
    weights, block = EsmWeights(str(esm_folder)).load(2, "bfloat16"), esm.Block(3, "bfloat16", Attention(32, 2**28))
    weights["blocks"][1]["contact_regression"] = np.ones(3, np.float32)
    run = jax.jit(lambda *arguments: list(esm.block_outputs(block, *arguments))[-1])
    traced = run.trace(weights, np.ones(128, int), Spans(*(np.ones(size, int) for size in (4, 4, 128, 128))))
    assert "bf16" in traced.lower(lowering_platforms=(accelerator,)).as_text()


def test_the_key_follows_the_weights_and_not_the_folder(esm_folder, tmp_path):
    keys = [Extractor(FeatureConfig(str(write_esm(tmp_path, seed)), (1,))).key for seed in (0, 1)]
    assert keys[0] == Extractor(FeatureConfig(str(esm_folder), (1,))).key != keys[1]


def test_a_damaged_folder_or_a_missing_layer_is_named(tmp_path):
    with pytest.raises(FoldJaxError, match="layers 1 to 3"):
        Extractor(FeatureConfig(str(write_esm(tmp_path)), (4,)))
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(FoldJaxError, match="not a readable ESM-2"):
        Extractor(FeatureConfig(str(tmp_path), (1,)))
