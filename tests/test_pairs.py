import itertools

import numpy as np
import pytest
from Bio import Align
from support import cosine, random_sequence, table_rows

import fold_jax
from fold_jax import FoldJaxError
from fold_jax.fusion.alignment import local_scores
from fold_jax.fusion.measures import TRACKS, measures
from fold_jax.io.fasta import read_fasta, write_fasta
from fold_jax.io.tables import read_pairs, read_scores

POSITIONS = {"a": 0, "b": 1, "c": 2}


def all_pairs(count):
    return np.array(list(itertools.product(range(count), repeat=2)))


def test_the_sequence_alignment_is_biopythons():
    random = np.random.default_rng(0)
    first, second, third = (random_sequence(random, 15) for _ in range(3))
    # Gaps in the longer and in the shorter, across the blocks of rows, and unrelated sequences.
    sequences = [first + second + third, first + "GGG" + second + third[:5] + third[7:], first + third, "W", "D" * 9]
    sequences += [random_sequence(random, length) for length in (16, 33, 70)]
    columns = measures(sequences, (), lambda used: [()] * len(used))
    pairs = all_pairs(len(sequences))
    ours = dict(zip(columns.names, columns.of(pairs).T, strict=True))
    aligner = Align.PairwiseAligner("blastp", mode="local")
    theirs = np.array([[aligner.score(a, b) for b in sequences] for a in sequences])
    np.testing.assert_array_equal(ours["sequence_alignment"], theirs.ravel())
    shares = theirs / np.sqrt(np.outer(theirs.diagonal(), theirs.diagonal()))
    np.testing.assert_allclose(ours["sequence_share"], shares.ravel(), atol=1e-6)


def test_an_alignment_of_profiles_is_biopythons_with_a_letter_for_each_position():
    random = np.random.default_rng(1)
    profiles = [random.normal(size=(length, 20)).astype(np.float32) for length in (40, 13, 29)]
    letters = "".join(map(chr, range(33, 33 + 82)))
    matrix = Align.substitution_matrices.Array(letters, 2, np.float64(np.vstack(profiles) @ np.vstack(profiles).T))
    aligner = Align.PairwiseAligner(mode="local", substitution_matrix=matrix, open_gap_score=-3, extend_gap_score=-0.5)
    texts = letters[:40], letters[40:53], letters[53:]
    theirs = [aligner.score(texts[a], texts[b]) for a, b in all_pairs(3)]
    np.testing.assert_allclose(local_scores(profiles, profiles, all_pairs(3), 3, 0.5), theirs, rtol=1e-5)


def test_every_measure_is_symmetric_and_finds_a_copy_with_a_deletion():
    random = np.random.default_rng(0)
    sequences = [random_sequence(random, 30, letters) for letters in ("ACDEFG", "EFGHIK")]
    tracks = [
        [random.normal(0, 2, (30, 20)), *(random.dirichlet(random.random(n), 6).repeat(5, 0) for n in (20, 3, 2))]
        for _ in sequences
    ]
    sequences += [sequences[0][:12] + sequences[0][13:], "X"]
    tracks += [[np.delete(track, 12, axis=0) for track in tracks[0]], [track[:1] for track in tracks[0]]]
    columns = measures(sequences, TRACKS, lambda used: [tracks[position] for position in used])
    values = columns.of(all_pairs(4)).reshape(4, 4, -1)
    assert np.isfinite(values).all()
    assert (values[0, 2] > values[0, 1])[3:].all() and columns.names[:3] == ["shorter", "longer", "length_ratio"]
    backwards = measures(sequences[::-1], TRACKS, lambda used: [tracks[-1 - position] for position in used])
    np.testing.assert_allclose(backwards.of(np.array([[3, 2]]))[0], values[0, 1], rtol=1e-5)


def test_pairs_writes_each_pair_once_with_its_cosine(cli, model, workdir, labelled, esm_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("fold_jax.workflows.pairs._BLOCK", 8)
    write_fasta(tmp_path / "in.fa", records := read_fasta(labelled)[::20])
    status, out, _ = cli("pairs", tmp_path / "in.fa", "--model", workdir, "--profiles", esm_folder, "--tracks", "pssm")
    rows, pairs = table_rows(out), list(itertools.combinations(range(len(records)), 2))
    assert status == 0 and "profile_alignment" in rows[0] and "structure_alignment" not in rows[0]
    assert [(row["query"], row["template"]) for row in rows] == [(records[a].id, records[b].id) for a, b in pairs]
    vectors = fold_jax.embed(tmp_path / "in.fa", model=model)
    cosines = [float(row[f"cosine_{model.card.fingerprint}"]) for row in rows]
    np.testing.assert_allclose(cosines, [cosine(vectors[a], vectors[b]) for a, b in pairs], atol=0.02)


def test_tracks_come_from_the_users_files(tmp_path):
    for name, states in {"a": "HHHHHHCCC", "b": "HHHHHHCCC", "c": "EEEEEEEEE"}.items():
        (tmp_path / f"{name}.ss").write_text(f">{name}\n{states}\n")
    sequences = {"a": "MKVLAAEEK", "b": "WWPPGGSST", "c": "MKVLAAEER"}
    fold_jax.pairs(sequences, tmp_path / "out", source="files", profiles=tmp_path, tracks=["structure"])
    table = read_pairs(tmp_path / "out", POSITIONS)
    assert table.scores_of(np.array([[1, 0], [2, 0]]))[:, table.names.index("structure_share")].tolist() == [1, 0]


@pytest.mark.parametrize("separator", ["\t", " ", ",", ", ", ";"])
@pytest.mark.parametrize(("top", "names"), [("", "column_1 column_2"), ("Title\n\nquery|template|x|y\r\n", "x y")])
def test_a_table_of_many_scores_is_read_as_people_save_it(tmp_path, separator, top, names):
    (tmp_path / "s").write_text(f"{top}a|b|1|2\nb|a|3|4\n\nc|a|5|-6e1\n".replace("|", separator))
    table = read_pairs(tmp_path / "s", POSITIONS)
    assert table.names == names.split()
    found = table.scores_of(np.array([[0, 1], [1, 0], [0, 2], [1, 2]]))
    np.testing.assert_array_equal(found, [[1, 2], [3, 4], [5, -60], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b;0,5\nb;c;0,7", "line 1: has a decimal comma"),
        ('a,b,"0,5"', "line 1: has a decimal comma"),
        ("a,b,1,2\na,c,,2", "line 2: expected .* 2 scores"),
        ("a b 1 2\na c NA 2", "line 2: expected"),
        ("a b 1 2\na b 1 3", "line 2: its pair has another row"),
        ("a b 1 2", "has 2 scores for a pair; .* --fusion forest"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, cause):
    (tmp_path / "s").write_text(text)
    with pytest.raises(FoldJaxError, match=cause):
        read_scores(tmp_path / "s", POSITIONS)
