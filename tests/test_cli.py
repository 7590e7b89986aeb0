import json
import os

import h5py
import numpy as np
import pytest
from support import ROOT, finish, start_python, table_rows

import fold_jax
from fold_jax.cli.main import VERBS
from fold_jax.io.labels import read_domains

EXAMPLES = ROOT / "examples/proteins.fa"


def test_predict_accounts_for_every_record(cli, workdir, labelled, tmp_path):
    known = read_domains(labelled)[-1].sequence
    records = [
        ("sp|P1|é", known),
        ("empty", ""),
        ("sp|P1|é", known.lower() + "*"),
        ("stop", "MK*V"),
        ("long", "M" * 40_001),
    ]
    (tmp_path / "in.fa").write_text("".join(f">{name} x\n{sequence}\n" for name, sequence in records), encoding="utf-8")
    assert cli("predict", tmp_path / "in.fa", "--model", workdir, "--whole_chain", "--out", tmp_path / "out")[:2] == (
        0,
        "",
    )
    table = table_rows((tmp_path / "out").read_text(encoding="utf-8"))
    assert [row["query"] for row in table] == [name for name, _ in records]
    assert table[0] == table[2]
    assert [table[0][key] for key in ("start", "end", "fold", "superfamily")] == ["1", str(len(known)), "a.4", "a.4.2"]
    assert [table[i]["status"] for i in (1, 3, 4)] == [
        "skipped: empty sequence",
        "skipped: '*' at position 3 is not an amino acid",
        "skipped: 40,001 residues, over the limit of 40,000",
    ]
    assert [row.status for row in fold_jax.predict([""], model=workdir)] == ["skipped: empty sequence"]


def test_embed_on_four_devices_equals_each_sequence_alone(model, workdir, labelled, tmp_path):
    arguments = "embed", labelled, "--model", workdir, "--precision=float32", "--out", tmp_path / "e.h5"
    finish(start_python("-m", "fold_jax", *arguments, devices=4))
    with h5py.File(tmp_path / "e.h5") as file:
        for domain in read_domains(labelled)[::17]:
            np.testing.assert_allclose(file[domain.id], fold_jax.embed([domain.sequence], model=model)[0], atol=1e-3)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fold in.fa", "no verb 'fold'"),
        ("predict", "usage: fold-jax predict IN.fa"),
        ("predict in.fa --bogus", "Unknown command line flag 'bogus'"),
        ("predict missing.fa --out o", "missing.fa: No such file"),
        ("predict in.fa --model nothing --out o", "model nothing: neither"),
        ("predict in.fa --out in.fa", "in.fa: is an input too"),
        ("predict in.fa --out no/o", "no/o: cannot be written"),
        ("predict in.fa --esm nowhere --out o", "nowhere: neither a folder"),
        ("predict in.fa --out o --report o", "o: is another output too"),
        ("predict in.fa --report no/r", "no/r: cannot be written"),
        ("predict in.fa --shard 0/2", "i from 1 to n"),
        ("index ok.fa --out o --add", "o: no such library"),
        ("embed in.fa", "--out"),
        ("embed in.fa --out o", "in.fa: record b: empty sequence"),
        ("index ok.fa --out ok.fa", "is an input too"),
        ("search ok.fa --library ok.fa --out o", "not a fold_jax library"),
        ("search ok.fa --library o --top_k 0", "top_k"),
        ("evaluate --labels ok.fa", "exactly one of"),
        ("evaluate --labels ok.fa --embeddings ok.fa", "not an HDF5 file"),
        ("train --config nothing --workdir w", "neither a file nor one of: base, "),
        ("train --config in.fa --workdir w", "get_config() failed"),
        ("train --config tiny --workdir w", "data: no training data"),
        ("train --config tiny --workdir w --config.lmcl.margn=1", "no field 'lmcl.margn'"),
        ("train --config tiny --workdir w --config.lmcl.epochs=many", "`lmcl.epochs`"),
        ("train --config tiny --workdir w --config.encoder.width 4", "width must be odd"),
        ("train --config tiny --workdir w --config.data=ok.fa", "at least two folds"),
        ("train --config tiny --workdir w --processes 2", "give all of"),
        ("features ok.fa --config.features.esm=nowhere", "nowhere: neither a folder"),
        ("prototypes --out o --folds 1", "at least 2"),
        ("benchmark everything", "no benchmark"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(command, cause, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.fa").write_text(">a\nMKV\n>b\n")
    (tmp_path / "ok.fa").write_text(">a a.1.1.1\nMKV\n")
    status, out, message = cli(*command.split())
    assert (status, out, message.count("\n")) == (1, "", 1)
    assert cause in message
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.fa", "ok.fa"]


def test_a_hub_without_the_model_is_one_line_and_leaves_nothing(tmp_path):
    hub = {
        "HF_ENDPOINT": os.environ["FOLD_JAX_MIRROR"],
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
    }
    _, message = finish(start_python("-m", "fold_jax", "embed", EXAMPLES, "--out", tmp_path / "e.h5", **hub), status=1)
    assert message.count("\n") == 1 and "cannot download" in message and "--esm" in message
    assert {path.name for path in tmp_path.iterdir()} <= {"hub"}


def test_help_does_not_import_jax():
    script = f"""
import sys
from fold_jax.cli.main import main
for verb in {list(VERBS)}: main([verb, "--help"])
assert not {{"jax", "numpy"}} & set(sys.modules)
"""
    out, _ = finish(start_python("-c", script))
    assert all(f"usage: fold-jax {verb}" in out for verb in VERBS)


@pytest.mark.parametrize(
    ("task", "unit"),
    [("train", "residues"), ("encoder", "residues"), ("esm", "residues"), ("prototypes", "steps"), ("search", "pairs")],
)
def test_benchmarks_report_their_figures(task, unit, cli):
    result = json.loads(cli("benchmark", task, "--size", 1, "--json")[1])
    assert result[f"{unit}_per_second"] == pytest.approx(result[unit] / result["seconds"])
    assert min(result["peak_memory_gb"], result["matmul_share"]) > 0
