import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cosine, random_sequence, write_esm

from fold_jax import FoldJaxError, hardware
from fold_jax.features import esm
from fold_jax.features.esm_weights import REVISIONS, EsmWeights
from fold_jax.features.extractor import Extractor, FeatureConfig, windows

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


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_reduced_precision_is_close(precision):
    exact, fast = (
        Extractor(FeatureConfig(SMALLEST, (5,)), kind)(SEQUENCES[:1])[0][0] for kind in ("float32", precision)
    )
    assert cosine(exact, fast).min() > 0.999


def test_heads_in_turns_equal_heads_at_once(esm_folder, monkeypatch):
    results = []
    for max_logits in 2**30, 1:
        monkeypatch.setattr(hardware, "shapes", lambda limit=max_logits: hardware.Shapes(1024, 8, limit, False))
        results.append(Extractor(FeatureConfig(str(esm_folder), (3,)), "float32")(SEQUENCES))
    for (at_once,), (in_turns,) in zip(*results, strict=True):
        np.testing.assert_allclose(at_once, in_turns, atol=2e-3)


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


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_pass_lowers_for_accelerators(esm_folder, platform):
    run = jax.jit(functools.partial(esm.residue_vectors, esm.Block(3, "bfloat16", 2**28), (2,), 8))
    traced = run.trace(EsmWeights(str(esm_folder)).load(2, "bfloat16"), np.ones((4, 32, 1), np.int32), np.full(4, 20))
    assert "bf16" in traced.lower(lowering_platforms=(platform,)).as_text()


def test_the_key_follows_the_weights_and_not_the_folder(esm_folder, tmp_path):
    keys = [Extractor(FeatureConfig(str(write_esm(tmp_path, seed)), (1,))).key for seed in (0, 1)]
    assert keys[0] == Extractor(FeatureConfig(str(esm_folder), (1,))).key != keys[1]


def test_a_damaged_folder_or_a_missing_layer_is_named(tmp_path):
    with pytest.raises(FoldJaxError, match="layers 1 to 3"):
        Extractor(FeatureConfig(str(write_esm(tmp_path)), (4,)))
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(FoldJaxError, match="not a readable ESM-2"):
        Extractor(FeatureConfig(str(tmp_path), (1,)))
