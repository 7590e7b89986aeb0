"""The readers of other programs' files, against real files and against files written here."""

import gzip
import re

import numpy as np
import pytest
from Bio.Align import substitution_matrices
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import SHARED, needs_shared
from writers import a3m_text, hhm_text, horiz_text, matrix_text, pssm_text, ss2_text

from fold_jax.errors import FoldJaxError
from fold_jax.features.profiles import a3m_profile, blosum_profile, hhm_profile, pssm_profile
from fold_jax.features.tracks import AMINO_ACIDS, one_hot
from fold_jax.io.contacts import read_contacts
from fold_jax.io.profiles import read_a3m, read_hhm, read_pssm
from fold_jax.io.structure import read_exposure, read_structure

FORMATS = SHARED / "formats"
sequences = st.text(AMINO_ACIDS, min_size=1, max_size=70)


def real(folder, pattern="*"):
    paths = sorted(FORMATS.glob(f"{folder}/{pattern}"))
    assert paths
    return [(path, path.read_text()) for path in paths]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "sample"

    def save(text):
        path.write_bytes(text.encode())
        return path

    return save


@needs_shared
def test_real_pssms_equal_their_columns_cut_by_position():
    widths = set()
    for path, text in real("pssm"):
        rows = re.findall(r"^ *\d+ [A-Z] .*", text, re.MULTILINE)
        width = 4 if "A   R" in text.splitlines()[2][:20] else 3
        widths.add(width)
        sequence, scores, frequencies = read_pssm(path, AMINO_ACIDS)
        assert sequence == "".join(row[6] for row in rows)
        assert scores.tolist() == [[int(row[9 + width * i :][:width]) for i in range(20)] for row in rows]
        percentages = [[int(row[10 + 20 * width + 4 * i :][:4]) for i in range(20)] for row in rows]
        np.testing.assert_allclose(100 * frequencies, percentages, rtol=1e-6)
    assert widths == {3, 4}


@needs_shared
def test_real_hhms_equal_their_emissions():
    for path, text in real("hhm"):
        rows = re.findall(r"^([A-Z]) \d+ +(.*)\n +(.*)", text.partition("\nHMM ")[2], re.MULTILINE)
        sequence, frequencies, depths = read_hhm(path, "".join(sorted(AMINO_ACIDS)))
        assert sequence == "".join(row[0] for row in rows)
        assert f"LENG  {len(sequence)} match" in text
        expected = [[0 if cost == "*" else 2 ** (-int(cost) / 1000) for cost in row[1].split()[:20]] for row in rows]
        np.testing.assert_allclose(frequencies, expected, rtol=1e-5)
        np.testing.assert_allclose(depths, [int(row[2].split()[7]) / 1000 for row in rows], rtol=1e-6)


@needs_shared
def test_real_a3ms_lose_only_their_insertions_and_give_the_profile_that_hhmake_gave():
    for path, text in real("a3m"):
        assert read_a3m(path) == [re.sub("[a-z]", "", line) for line in text.splitlines()[1::2]]
    ours, theirs = a3m_profile(FORMATS / "a3m/query.a3m"), hhm_profile(FORMATS / "hhm/query.hhm")
    assert ours.sequence == theirs.sequence
    for track in 1, 2:  # hhmake had 270 sequences, of which the A3M file keeps 59
        assert np.corrcoef(ours[track].ravel(), theirs[track].ravel())[0, 1] > 0.85


@needs_shared
def test_real_psipred_files_equal_their_columns():
    for path, text in real("psipred", "*.ss*"):
        rows = [cells for line in text.splitlines() if len(cells := line.split()) == 6]
        assert read_structure(path) == tuple("".join(cells[column] for cells in rows) for column in (1, 2))
    assert read_structure(FORMATS / "psipred/T0900.horiz") == read_structure(FORMATS / "psipred/T0900.ss2")


@needs_shared
def test_real_scratch_files_equal_their_letters():
    for path, text in real("scratch", "*.ss*"):
        assert read_structure(path) == (None, text.split()[1].translate(str.maketrans("GIBST", "HHECC")))
    for path, text in real("scratch", "*.acc"):
        assert read_exposure(path) == text.split()[1].replace("-", "b")
    for path, text in real("scratch", "*.acc20"):
        assert read_exposure(path) == "".join("e" if int(edge) >= 25 else "b" for edge in text.split()[1:])
        assert np.mean(np.array(list(read_exposure(path))) == list(read_exposure(path.with_suffix(".acc")))) > 0.94


@needs_shared
def test_real_contact_maps_equal_their_numbers():
    for path, text in real("ccmpred"):
        expected = [list(map(float, line.split())) for line in text.partition("#>META>")[0].splitlines()]
        np.testing.assert_allclose(read_contacts(path), expected, rtol=1e-6)


@given(sequences, st.sampled_from([3, 4]), st.data())
def test_a_pssm_reads_back_at_both_widths(saved, sequence, width, data):
    scores = data.draw(arrays(int, (len(sequence), 20), elements=st.integers(-16, 13)))
    percentages = data.draw(arrays(int, (len(sequence), 20), elements=st.integers(0, 100)))
    read = read_pssm(saved(pssm_text(sequence, scores, percentages, width)), AMINO_ACIDS[::-1])
    assert (read[0], read[1].tolist()) == (sequence, scores[:, ::-1].tolist())
    np.testing.assert_allclose(100 * read[2], percentages[:, ::-1], rtol=1e-6)


@given(sequences, st.data())
def test_three_formats_of_structure_read_alike(saved, sequence, data):
    states = data.draw(st.text("HEC", min_size=len(sequence), max_size=len(sequence)))
    assert read_structure(saved(ss2_text(sequence, states))) == (sequence, states)
    assert read_structure(saved(horiz_text(sequence, states))) == (sequence, states)
    assert read_structure(saved(f">x y\n{states[:30]}\n{states[30:].lower()}\n")) == (None, states)


@given(sequences)
def test_a_sequence_without_relatives_gets_blosum62_from_every_format(saved, sequence):
    blosum = substitution_matrices.load("BLOSUM62")
    expected = np.array([[blosum[a][b] for b in AMINO_ACIDS] for a in sequence], int)
    for profile in (
        blosum_profile(sequence),
        pssm_profile(saved(pssm_text(sequence, expected, 0 * expected))),
        hhm_profile(saved(hhm_text(sequence, one_hot(sequence)))),
        a3m_profile(saved(a3m_text([sequence] * 3))),
    ):
        assert profile.sequence == sequence
        np.testing.assert_allclose(profile.pssm, expected, atol=1e-6)
        np.testing.assert_allclose(profile.psfm, one_hot(sequence))


def test_an_alignment_weighs_copies_as_one_and_pseudocounts_fade_with_depth(saved):
    few = a3m_profile(saved("#A3M#\n>ss_pred\nCCC\n>ss_conf\n999\n" + a3m_text(["A-C", *["WKggD"] * 9]) + "\0"))
    assert few.sequence == "AC"
    np.testing.assert_allclose(few.psfm, (one_hot("AC") + one_hot("WD")) / 2)
    # Two effective sequences: 1 part observed (0.5 / 0.0782) and 10 parts BLOSUM62's A-A of 4 and W-A of -3.
    assert few.pssm[0, 0] == pytest.approx(2 * np.log2((0.5 / 0.0782 + 10 * (4 + 2**-1.5) / 2) / 11), abs=0.01)
    shallow, deep = (hhm_profile(saved(hhm_text("A", one_hot("A"), depth))).pssm[0] for depth in (2, 12))
    assert deep[0] > shallow[0]
    assert (deep[1:] < shallow[1:]).all()


SCORES = np.arange(60).reshape(3, 20) % 11 - 5
SAMPLES = {
    "pssm": (pssm_profile, pssm_text("ACD", SCORES, SCORES + 5)),
    "hhm": (hhm_profile, hhm_text("ACD", one_hot("ACD"))),
    "a3m": (a3m_profile, a3m_text(["ACD", "AwwCE"])),
    "ss2": (read_structure, ss2_text("ACD", "HEC")),
    "horiz": (read_structure, horiz_text("ACD", "HEC")),
    "ss": (read_structure, ">x\nHEC\n"),
    "acc": (read_exposure, ">x\ne-e\n"),
    "acc20": (read_exposure, ">x\n25 -5 95\n"),
    "mat": (read_contacts, matrix_text(np.eye(3)) + '#>META> {"version": "1.0.0"}\n'),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_windows_line_ends_blank_rows_and_gzip_change_nothing(saved, tmp_path, kind):
    read, text = SAMPLES[kind]
    (tmp_path / "x.gz").write_bytes(gzip.compress(("\ufeff" + text.replace("\n", " \r\n\r\n")).encode()))
    np.testing.assert_equal(read(tmp_path / "x.gz"), read(saved(text)))


@given(st.sampled_from(list(SAMPLES)), st.data())
def test_a_damaged_file_is_read_or_refused_in_one_line_that_names_it(saved, kind, data):
    read, text = SAMPLES[kind]
    for _ in range(8):
        start, stop = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
        path = saved(text[:start] + data.draw(st.text("0-*>#é \nAa.", max_size=3)) + text[stop:])
        message = f"{path}: "
        try:
            read(path)
        except FoldJaxError as error:
            message = str(error)
        assert re.fullmatch(f"{re.escape(str(path))}: .*", message)


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("pssm", "    2 C ", "    2 C x", "line 5: expected a position"),
        ("pssm", "    2 C ", "    2 ? ", "line 5: '?' is not an amino acid"),
        ("pssm", "  R", "", "not a PSSM"),
        ("hhm", "//", "//\nHHsearch 1.5", "one whole model"),
        ("a3m", "AwwCE", "AWWCE", "line 3: expected 3 capitals"),
        ("a3m", "ACD", "acd", "no query"),
        ("ss2", "C E", "C", "line 4: expected a position"),
        ("horiz", "HEC", "HE", "2 states for 3 residues"),
        ("ss", "HEC", "MKV", "'M' is not a state"),
        ("ss", "HEC", "HEC\n>y\nHHH", "line 3: a second record"),
        ("acc20", "95", "97", "'97' is not a state"),
        ("mat", "#>", "1 2 3\n#>", "not square: 4 rows of 3"),
        ("mat", "0.0\t1.0\t0.0", "0.0\t1.0", "line 2: expected a square matrix"),
        ("mat", "0.0\t1.0\t0.0", "0.0\t-nan\t0.0", "line 2: holds NaN"),
        ("mat", "0.0\t1.0\t0.0", "0.0\t1e9\t0.0", "line 2: holds 1e+09"),
        ("mat", matrix_text(np.eye(3)), "", "holds no lines"),
    ],
)
def test_a_refusal_names_its_cause(saved, kind, old, new, cause):
    read, text = SAMPLES[kind]
    with pytest.raises(FoldJaxError, match=f"sample: .*{re.escape(cause)}"):
        read(saved(text.replace(old, new)))
