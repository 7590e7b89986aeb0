import sqlite3

import numpy as np
import pytest

from fold_jax import FoldJaxError
from fold_jax.features.extractor import Extractor
from fold_jax.features.store import FeatureStore
from fold_jax.features.tracks import FeatureConfig

SEQUENCES = ["MKTAYIAKQR", "GSHMLEDPV", "MKTAYIAKQR", "WWPFH"]


@pytest.fixture
def extractor(esm_folder):
    return Extractor(FeatureConfig(str(esm_folder), (2, 1)), "float32")


def assert_holds(store, extractor):
    for stored, computed in zip(store.read(SEQUENCES), extractor(SEQUENCES), strict=True):
        np.testing.assert_allclose(stored, computed, atol=2e-3)


def test_computes_each_sequence_once(extractor, tmp_path):
    assert FeatureStore(extractor, tmp_path).fill(SEQUENCES[:1]) == 1
    store = FeatureStore(extractor, tmp_path)
    assert [store.fill(SEQUENCES), store.fill(SEQUENCES)] == [2, 0]
    assert_holds(store, extractor)


def test_layers_are_shared_between_configs(extractor, esm_folder, tmp_path):
    one_layer = FeatureStore(Extractor(FeatureConfig(str(esm_folder), (1,)), "float32"), tmp_path)
    one_layer.fill(SEQUENCES[1:2])
    assert_holds(FeatureStore(extractor, tmp_path), extractor)
    assert one_layer.fill(SEQUENCES) == 0


def test_rows_that_a_kill_left_unindexed_are_overwritten(extractor, tmp_path):
    store = FeatureStore(extractor, tmp_path)
    store.fill(SEQUENCES[:1])
    with (store.folder / "layer1-stride1.f16").open("ab") as file:
        file.write(b"\xff" * 101)
    assert_holds(store, extractor)


def test_a_shortened_or_newer_store_is_refused(extractor, tmp_path):
    store = FeatureStore(extractor, tmp_path)
    store.fill(SEQUENCES)
    (store.folder / "layer1-stride1.f16").write_bytes(b"")
    with pytest.raises(FoldJaxError, match="shorter than its index"):
        store.read(SEQUENCES)
    index = sqlite3.connect(store.folder / "index.sqlite")
    index.execute("PRAGMA user_version = 99")
    index.close()
    with pytest.raises(FoldJaxError, match="version 99"):
        FeatureStore(extractor, tmp_path)
