import gzip

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_shared

from fold_jax import FoldJaxError
from fold_jax.io import downloads, names
from fold_jax.io.fasta import Record, read_fasta
from fold_jax.io.files import atomic
from fold_jax.io.hdf5 import read_embeddings, write_embeddings
from fold_jax.io.labels import read_domains
from fold_jax.io.tables import read_ids, read_scores

IDS = st.text('ab|/._é<"2', min_size=1, max_size=4)
DIR_DES = "# dir.des\n46456\tcl\ta\t-\tAll alpha\n46458\tsf\ta.1.1\t-\tGlobins\n113449\tpx\ta.1.1.1\td1ux8a_\t1ux8 A:\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("io")


@given(
    st.lists(st.tuples(IDS, st.text("DEFHIKLMXBJOUZ", max_size=30)), min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \t\n"]),
    st.sampled_from([str, str.lower, " 10 ".join, "-".join, ".".join]),
    st.sampled_from(["", "\ufeff", "\n; a comment\n"]),
    st.sampled_from(["", "*"]),
    st.booleans(),
)
def test_untidy_fasta_reads_as_clean(folder, records, end, spell, start, stop, zipped):
    text = start + "".join(f">{name} a b{end}{spell(seq[:7])}{end}{spell(seq[7:])}{stop}{end}" for name, seq in records)
    path = folder / ("x.fa.gz" if zipped else "x.fa")
    path.write_bytes(gzip.compress(text.encode()) if zipped else text.encode())
    assert read_fasta(path) == [Record(name, sequence, "a b") for name, sequence in records]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no FASTA records"),
        (b"MKV\n>a\nMKV\n", "line 1: not FASTA"),
        (b">\nMKV\n", "line 1: the header has no id"),
        (b">a\nMKV>b\nMKV\n", "line 2: a '>' header"),
        (b">a\n" + b"ACGT" * 9, "DNA"),
        (gzip.compress(b">a\nMKV\n"), "not UTF-8"),
    ],
)
def test_a_bad_fasta_file_is_named(tmp_path, content, cause):
    (tmp_path / "x.fa").write_bytes(content)
    with pytest.raises(FoldJaxError, match=f"x.fa: .*{cause}"):
        read_fasta(tmp_path / "x.fa")


@given(st.lists(IDS, min_size=1, max_size=8))
def test_hdf5_keeps_every_record_under_its_id(folder, ids):
    vectors = 1 + np.arange(2 * len(ids), dtype=np.float32).reshape(-1, 2)
    write_embeddings(folder / "e.h5", ids, vectors, {})
    with h5py.File(folder / "e.h5") as file:
        assert [item.attrs.get("original_id", name) for name, item in file.items()] == ids
        assert all(name in list(file) for name in ids if "/" not in name and name != ".")
        np.testing.assert_array_equal([item[:] for item in file.values()], vectors)
    single = [i for i, name in enumerate(ids) if ids.count(name) == 1]
    if single:
        np.testing.assert_array_equal(read_embeddings(folder / "e.h5", [ids[i] for i in single]), vectors[single])


@pytest.mark.parametrize("separator", ["\t", " ", ",", ";"])
@pytest.mark.parametrize("top", ["", "My scores, 2024\n\nquery template score\n"])
def test_pair_scores_are_read_as_people_save_them(tmp_path, separator, top):
    (tmp_path / "s").write_text(top + "a b 0.5\nb a 0.25\n\nc a -1e3\n".replace(" ", separator))
    scores = read_scores(tmp_path / "s", {"a": 0, "b": 1, "c": 2})
    assert (scores[0, 1], scores[1, 0], scores[2, 0], scores[0, 2]) == (0.5, 0.25, -1e3, -1e3)
    assert scores[1, 2] < -1e300


@pytest.mark.parametrize("row", ["a;b;0,5", "a b nan", "a z 1"])
def test_a_bad_row_of_scores_is_named(tmp_path, row):
    (tmp_path / "s").write_text(f"b a 1\n{row}\n")
    with pytest.raises(FoldJaxError, match="line 2"):
        read_scores(tmp_path / "s", {"a": 0, "b": 1})


def test_halves_are_read_as_published(tmp_path):
    (tmp_path / "half").write_bytes(b" c.1_2_3_4\r\na.b\r\n")
    assert read_ids(tmp_path / "half", {"a": 0, "a.b": 1, "c": 2}).tolist() == [1, 2]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "out") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_names_come_from_dir_des_or_a_table(tmp_path):
    (tmp_path / "des").write_text(DIR_DES)
    assert names.read_names(tmp_path / "des") == {"a": "All alpha", "a.1.1": "Globins"}
    (tmp_path / "csv").write_text('sccs,name\na.1,"Globins, and ""others"""\na.1.1.0,automated matches\n')
    assert names.read_names(tmp_path / "csv") == {"a.1": 'Globins, and "others"'}
    assert names.Names(tmp_path / "des").closest("a.1.1.1") == "Globins"


def test_names_are_fetched_once_and_are_not_needed(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("FOLD_JAX_CACHE", str(tmp_path))
    with pytest.raises(FoldJaxError, match="404"):
        downloads.download("names")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert (names.Names()["a.1"], names.Names()["a.1.1"]) == ("Globin-like", "")
    served = mirror / downloads.cached_path("names").name
    served.write_text(DIR_DES)
    downloads.download("names")
    served.unlink()
    assert names.Names()["a.1.1"] == "Globins"


@needs_shared
def test_the_built_in_names_are_scopes():
    assert names.BUILT_IN.items() <= names.read_names(SHARED / "scope/names-2.08.tsv").items()


@needs_shared
def test_the_official_astral_file_is_read():
    domains = read_domains(SHARED / "scope/astral-scopedom-seqres-gd-sel-gs-bib-40-2.06.fa.gz")
    assert (len(domains), domains[0].label, domains[0].sequence[:5]) == (13_760, "a.1.1.1", "SLFEQ")
