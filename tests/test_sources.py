"""Models that are fed with other tracks than ESM-2's layers, from training to prediction."""

import shutil

import numpy as np
import pytest
from support import cosine
from writers import matrix_text

import fold_jax
from fold_jax.features.extractor import Extractor
from fold_jax.features.sources import open_source
from fold_jax.features.store import FeatureStore
from fold_jax.features.tracks import FeatureConfig
from fold_jax.io.labels import ancestor, read_domains
from fold_jax.io.programs import run_program

SMALL_DCNN = {
    "features.image": 32,
    "features.pixel": 1,
    "encoder.length": 30,
    "encoder.filters": (6,),
    "encoder.widths": (3,),
    "encoder.strides": (2,),
    "encoder.pools": (2,),
    "encoder.dense": 16,
    "encoder.dim": 16,
    "sampling.batch_size": 19,
    "softmax.learning_rate": 0.02,
}


def test_a_model_of_contact_files_learns_them_and_follows_their_changes(labelled, tmp_path):
    domains, inputs = read_domains(labelled), tmp_path / "inputs"
    inputs.mkdir()
    for domain in domains:  # a fold is a period of its map's stripes
        places = np.arange(len(domain.sequence))
        stripes = (places[:, None] - places) % (1 + 3 * int(domain.label[2])) == 0
        (inputs / f"{domain.id}.ccmpred").write_text(matrix_text(stripes * 0.9))
    overrides = SMALL_DCNN | {"data": labelled, "features.source": "files", "features.path": inputs}
    run = fold_jax.train("deepfr_cpu", tmp_path / "run", overrides=overrides)

    moved = inputs.rename(tmp_path / "moved")
    with pytest.raises(fold_jax.FoldJaxError, match="inputs"):
        fold_jax.predict(labelled, model=run)
    model = fold_jax.Model(run, inputs=moved)
    rows = fold_jax.predict(labelled, model=model)
    assert [row.fold for row in rows] == [ancestor(domain.label, "fold") for domain in domains]
    assert min(row.score for row in rows) > 0.999  # each finds the vector that training gave it

    first = {domains[0].id: domains[0].sequence}
    before, settings = fold_jax.embed(first, model=model), model.settings
    (moved / f"{domains[0].id}.ccmpred").write_text(matrix_text(np.ones((len(domains[0].sequence),) * 2)))
    assert cosine(fold_jax.embed(first, model=model), before) < 0.99
    assert model.settings != settings  # so an interrupted run's results are not taken over


def test_a_model_of_esm_takes_no_files_and_a_network_no_other_kind_of_track(workdir, tmp_path):
    with pytest.raises(fold_jax.FoldJaxError, match="trained on ESM-2 alone"):
        fold_jax.Model(workdir, inputs=tmp_path)
    for config, tracks in ("deepfr", "pssm"), ("rescnn_bgru", "contacts"):
        with pytest.raises(fold_jax.FoldJaxError, match="the contacts track"):
            fold_jax.train(config, tmp_path, overrides={"features.tracks": tracks})


def test_tracks_of_one_pass_serve_each_config_that_needs_one(esm_folder, tmp_path):
    sequences, overrides = ["MKVLAAGIWDE", "ACDEFGHIKL"], {"features.esm": esm_folder}
    fold_jax.extract_features(sequences, config="deepfr_cpu", tracks=["psfm"], overrides=overrides, store=tmp_path)
    for track in "psfm", "contacts":
        alone = Extractor(FeatureConfig(str(esm_folder), tracks=(track,), image=96, pixel=2))
        assert FeatureStore(alone, tmp_path).fill(sequences) == 0
        for (stored,), (computed,) in zip(FeatureStore(alone, tmp_path).read(sequences), alone(sequences), strict=True):
            np.testing.assert_allclose(stored, computed, atol=1e-3)


@pytest.mark.skipif(not shutil.which("psiblast"), reason="needs BLAST+")
def test_psiblast_and_esm_each_give_their_own_tracks(labelled, esm_folder, tmp_path):
    run_program(["makeblastdb", "-dbtype", "prot", "-in", str(labelled), "-out", "db"], tmp_path)

    def features(source, *tracks):
        config = FeatureConfig(str(esm_folder), (2,), tracks=tracks, source=source, path=str(tmp_path / "db"))
        return open_source(config)([read_domains(labelled)[0].sequence])[0]

    (pssm, residues), (layer,) = features("psiblast", "pssm", "residues"), features("esm", "layers")
    np.testing.assert_equal(features("psiblast", "pssm", "layers", "residues"), (pssm, layer, residues))
