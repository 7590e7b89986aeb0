"""Features from users' files, from the authors' arrays, and from PSI-BLAST."""

import re
import shutil

import numpy as np
import pytest
from support import SHARED, needs_shared, random_sequence
from writers import a3m_text, matrix_text, pssm_text, ss2_text

from fold_jax.errors import FoldJaxError
from fold_jax.features.files import ArraySource, FileSource
from fold_jax.features.profiles import a3m_profile, blosum_profile
from fold_jax.features.psiblast import PsiBlast
from fold_jax.features.tracks import AMINO_ACIDS, THE_45, FeatureConfig, one_hot
from fold_jax.io.authors import list_to_fasta
from fold_jax.io.fasta import Record, read_fasta, write_fasta
from fold_jax.io.labels import read_domains
from fold_jax.io.programs import run_program

needs_blast = pytest.mark.skipif(not shutil.which("psiblast"), reason="needs BLAST+")
TRACKS = ("exposure", "psfm", "contacts", "structure", "residues", "pssm")
SCORES, CONTACTS = np.arange(80).reshape(4, 20) % 13 - 6, np.arange(16.0).reshape(4, 4)
FILES = {
    "pssm": pssm_text("MKXW", SCORES, SCORES + 6),
    "ss2": ss2_text("MKXW", "HECC"),
    "acc": ">{id}\ne--e\n",
    "ccmpred": matrix_text(CONTACTS),
}


def write_files(folder, name, **changes):
    for suffix, text in (FILES | changes).items():
        if text:
            (folder / f"{name}.{suffix}").write_text(text.replace("{id}", name))


def file_source(folder, tracks=TRACKS):
    return FileSource(FeatureConfig(tracks=tracks, source="files", path=str(folder), image=3, pixel=2))


def features_of(source, *records):
    return source([record.sequence for record in source.register(records)])


def test_files_give_each_track_in_its_units_and_order(tmp_path):
    write_files(tmp_path, "sp|P1.2", ss=">x\nEEEE\n", acc=None, ACC=">x\ne--e\n")
    source = file_source(tmp_path)
    (features,) = features_of(source, Record("sp|P1.2", "MKUW"))
    expected = {
        "exposure": [[0, 1], [1, 0], [1, 0], [0, 1]],
        "psfm": (SCORES + 6) / 100,
        "contacts": [[5, 7, 0], [13, 15, 0], [0, 0, 0]],
        "structure": [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]],
        "residues": one_hot("MKUW"),
        "pssm": SCORES,
    }
    for track, part, array in zip(TRACKS, source.parts, features, strict=True):
        np.testing.assert_array_equal(array, np.float16(expected[track]), strict=True)
        assert array.shape[1] == part.width


@needs_shared
def test_a_real_protein_gets_the_45_features_and_its_contacts(tmp_path):
    for path in SHARED.glob("formats/*/T0900.*"):
        shutil.copy(path, tmp_path)
    (record,) = read_fasta(tmp_path / "T0900.fasta")
    ((*tracks, contacts),) = features_of(file_source(tmp_path, (*THE_45, "contacts")), record)
    assert np.hstack(tracks).shape == (106, 45)
    assert tracks[1][0, :5].tolist() == [-1, -1, -2, -3, -1]
    assert contacts.max() == np.float16(np.loadtxt(tmp_path / "T0900.ccmpred").max())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pssm": pssm_text("MRXW", SCORES, SCORES + 6)}, "a.pssm: has R at position 2, but record a has K"),
        ({"pssm": None, "a3m": a3m_text(["MKA"])}, "a.a3m: has 3 residues, but record a has 4"),
        ({"ss2": ss2_text("MKAY", "CCCC")}, "a.ss2: has Y at position 4, but record a has W"),
        ({"ss2": None, "ss": ">a\nCCCCC"}, "a.ss: has 5 residues, but record a has 4"),
        ({"acc": ">a\nee"}, "a.acc: has 2 residues, but record a has 4"),
        ({"ccmpred": matrix_text(np.eye(5))}, "a.ccmpred: has 5 residues, but record a has 4"),
    ],
)
def test_a_file_of_another_sequence_is_refused_with_both_names(tmp_path, changes, cause):
    write_files(tmp_path, "a", **changes)
    with pytest.raises(FoldJaxError, match=re.escape(cause)):
        features_of(file_source(tmp_path), Record("a", "MKAW"))


def test_a_missing_file_is_refused_on_registering_and_an_id_stays_in_the_folder(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    write_files(tmp_path, "a")
    source = file_source(inner, ("pssm",))
    for name in "a", "../a", str(tmp_path / "a"):
        with pytest.raises(FoldJaxError, match=re.escape(f"record {name}: no file {name}.pssm or .hhm or .a3m")):
            next(source.register([Record(name, "MKAW")]))
    assert list(source.register([Record("empty", "")])) == [Record("empty", "")]
    with pytest.raises(FoldJaxError, match="MKAW has no id"):
        source(["MKAW"])
    with pytest.raises(FoldJaxError, match="only ESM-2"):
        file_source(inner, ("layers",))


def test_records_of_one_sequence_need_files_that_agree(tmp_path):
    for name, changes in {"a": {}, "b": {}, "c": {"acc": ">c\neeee"}}.items():
        write_files(tmp_path, name, **changes)
    np.testing.assert_equal(*features_of(file_source(tmp_path), Record("a", "MKAW"), Record("b", "MKAW")))
    with pytest.raises(FoldJaxError, match="records a and c have one sequence, but files that differ"):
        features_of(file_source(tmp_path), Record("a", "MKAW"), Record("c", "MKAW"))


@pytest.fixture
def authors(tmp_path):
    """Two domains in the authors' layout, with one-hot columns in an order that nothing knows."""
    random = np.random.default_rng(0)
    order = "".join(random.permutation(list(AMINO_ACIDS)))
    records = [Record("d1", random_sequence(random, 50) + "X"), Record("1abc-d2", random_sequence(random, 51))]
    arrays = [np.hstack([one_hot(record.sequence, order), random.normal(size=(51, 25))]) for record in records]
    for record, array in zip(records, arrays, strict=True):
        np.save(tmp_path / f"{record.id}.npy", array)
    (tmp_path / "list").write_text("name length family fold\r\nd1 51 d.2.1.3 d.2\r\n1abc-d2\t51\t4_2_1_3\t4_2\r\n")
    return records, arrays, FeatureConfig(source="arrays", path=str(tmp_path))


@pytest.mark.parametrize("command", ["predict", "evaluate --labels", "index --out out", "svm --out out"])
def test_stand_in_letters_never_reach_esm(command, cli, workdir, tmp_path, authors, monkeypatch):
    monkeypatch.chdir(tmp_path)
    list_to_fasta("list", tmp_path, "list.fa")
    status, _, message = cli(*command.split(), "list.fa", "--models" if "svm" in command else "--model", workdir)
    assert status and "record d1: has stand-in letters" in message and not (tmp_path / "out").exists()


def test_the_authors_arrays_are_found_from_their_list_as_from_true_sequences(tmp_path, authors):
    records, arrays, config = authors
    list_to_fasta(tmp_path / "list", tmp_path, tmp_path / "list.fa")
    domains = read_domains(tmp_path / "list.fa")
    assert [(domain.id, domain.label) for domain in domains] == [("d1", "d.2.1.3"), ("1abc-d2", "4.2.1.3")]
    for named in domains, records:
        np.testing.assert_equal(features_of(ArraySource(config), *named), [(np.float16(array),) for array in arrays])
    with pytest.raises(FoldJaxError, match=r"d1\.npy: its one-hot columns spell another sequence than record d1"):
        features_of(ArraySource(config), Record("d1", records[1].sequence))


@pytest.mark.parametrize(
    ("row", "array", "cause"),
    [
        ("x 3 a.1.1.1 a.1", np.zeros((4, 45)), "x.npy: has 4 rows, but line 1 of"),
        ("x 3 a.1.1.1 a.1", np.zeros((45, 3)), "x.npy: holds float64 of shape (45, 3)"),
        ("x 3 a.1.1.1 a.1", np.full((3, 45), np.nan), "x.npy: row 1: holds NaN"),
        ("x 3 a.1.1.1 a.1", np.full((3, 45), 0.5), "x.npy: its first 20 columns are not one-hot"),
        ("x 3 a.1.1.1 a.1", np.full((3, 45), None), "x.npy: not a whole .npy file of numbers"),
        ("x 3 a.1.1.1 a.2", np.zeros((3, 45)), "line 1: a.1.1.1 is not a family of fold a.2"),
        ("x 3 a.1.1.1", np.zeros((3, 45)), "line 1: expected `name length family fold`"),
        ("x n/a a.1.1.1 a.1\nx 3 a.1.1.1 a.1", np.zeros((3, 45)), "line 1: expected `name length family fold`"),
        ("y 3 a.1.1.1 a.1", np.zeros((3, 45)), "record y: no file y.npy"),
    ],
)
def test_a_list_or_an_array_that_is_wrong_leaves_no_output(tmp_path, row, array, cause):
    (tmp_path / "list").write_text(row)
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(FoldJaxError, match=re.escape(cause)):
        list_to_fasta(tmp_path / "list", tmp_path, tmp_path / "list.fa")
    assert not (tmp_path / "list.fa").exists()


def psiblast(folder, sequences):
    folder.mkdir()
    write_fasta(folder / "db.fa", (Record(f"s{number}", sequence) for number, sequence in enumerate(sequences)))
    run_program(["makeblastdb", "-dbtype", "prot", "-in", "db.fa", "-out", "db", "-title", folder.name], folder)
    moved = folder.rename(folder.with_name(f"my {folder.name}"))
    return PsiBlast(FeatureConfig(tracks=("psfm", "residues", "pssm"), source="psiblast", path=str(moved / "db")))


@needs_blast
def test_psiblast_finds_the_profile_of_a_planted_family_and_blosum62_elsewhere(tmp_path):
    random = np.random.default_rng(0)
    query, stranger = "".join(random_sequence(random, 40) + letter for letter in "DA"), random_sequence(random, 60)
    family = ["".join(a if random.random() < 0.7 else random_sequence(random, 1) for a in query) for _ in range(30)]
    family = [member[:40] + "W" + member[41:] for member in family]
    source = psiblast(tmp_path / "db", family + [random_sequence(random, 80) for _ in range(30)])
    (psfm, residues, pssm), *alone = source([query, stranger, "XXXXXXXX"])
    (tmp_path / "true.a3m").write_text(a3m_text([query, *family]))
    true = a3m_profile(tmp_path / "true.a3m")
    assert np.corrcoef(psfm.ravel(), true.psfm.ravel())[0, 1] > 0.98
    assert np.corrcoef(pssm.ravel(), true.pssm.ravel())[0, 1] > 0.8
    assert [AMINO_ACIDS[track[40].argmax()] for track in (residues, psfm, pssm)] == ["D", "W", "W"]
    for sequence, features in zip([stranger, "XXXXXXXX"], alone, strict=True):
        np.testing.assert_equal(features, (one_hot(sequence),) * 2 + (np.float16(blosum_profile(sequence).pssm),))


@needs_blast
def test_a_database_is_known_by_its_content_and_not_its_place(tmp_path):
    contents = {"a": "MKVLAAGIW", "b": "MKVLAAGIW", "c": "MKVLAAGIY"}
    a, b, c = (psiblast(tmp_path / name, [sequence]).key for name, sequence in contents.items())
    assert a == b != c
    assert re.fullmatch(r"[\w-]+", a)
    with pytest.raises(FoldJaxError, match=r"db\.fa: not a protein database of BLAST\+; `makeblastdb"):
        PsiBlast(FeatureConfig(tracks=("pssm",), source="psiblast", path=str(tmp_path / "my a/db.fa")))
