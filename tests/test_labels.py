"""Labels in headers and in tables, and the hierarchies that they spell."""

import pytest

from fold_jax import FoldJaxError
from fold_jax.io.labels import fold_and_superfamily, fold_depth_of, read_domains, read_labelled


@pytest.fixture
def from_table(tmp_path):
    (tmp_path / "x.fa").write_text(">sp|P1|é\nMKV\n>2\nMKW\n", encoding="utf-8")

    def read(text):
        (tmp_path / "table").write_bytes(text.encode())
        return [domain.label for domain in read_labelled(tmp_path / "x.fa", tmp_path / "table")]

    return read


def test_labels_are_read_in_both_spellings(tmp_path):
    (tmp_path / "x.fa").write_text(">a D.2.1.3 (A:) Lysozyme\nMKV\n>b 4_2_1_3\nMKV\n")
    assert [domain.label for domain in read_domains(tmp_path / "x.fa")] == ["d.2.1.3", "4.2.1.3"]
    (tmp_path / "x.fa").write_text(">a My_Kinase\nMKV\n")
    assert read_domains(tmp_path / "x.fa", hierarchy=False)[0].label == "My_Kinase"
    with pytest.raises(FoldJaxError, match=r"record a: needs a label .* 'My_Kinase'"):
        read_domains(tmp_path / "x.fa")


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
@pytest.mark.parametrize(
    "layout",
    [
        'sp|P1|é~a.1.1.1\n2~"kinase, putative"\n',
        '\ufeffMy labels~~\r\n~~\r\nID~Label~\r\n2~"kinase, putative"~\r\nabsent~x~\r\n"sp|P1|é"~A.1.1.1~\r\n',
        'note~label~id\nx~a.1.1.1~sp|P1|é\ny~"kinase, putative"~2\n',
    ],
)
def test_a_table_is_read_as_a_spreadsheet_saves_it(from_table, separator, layout):
    assert from_table(layout.replace("~", separator)) == ["a.1.1.1", "kinase, putative"]


def test_empty_cells_keep_the_columns_in_place(from_table):
    assert from_table("note\tid\tlabel\tmore\n\tsp|P1|é\tx\tno\nyes\t2\ty\t\n") == ["x", "y"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sp|P1|é,a\n2,\n", "no label for record 2"),
        ("sp|P1|é,a\n2,b\n2,c\n", "line 3: a second label for 2"),
        ("sp|P1|é,a,b\n2,c,d\n", "line 1: more cells than id and label"),
    ],
)
def test_an_unclear_table_is_named(from_table, text, cause):
    with pytest.raises(FoldJaxError, match=cause):
        from_table(text)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["a.1.1.2", "b.40.4.5"], ("a.1", "a.1.1")),
        (["4.20.1.3", "1.1.1.1"], ("4.20", "4.20.1")),
        (["1.10.490.10", "3.40.50.300"], ("1.10.490", "1.10.490.10")),
        (["a.1", "b.2"], ("a.1", "")),
        (["E. coli toxin", "a.1.1.1"], ("E. coli toxin", "")),
    ],
)
def test_each_hierarchy_has_its_own_fold_level(labels, expected):
    assert fold_and_superfamily(labels[0], fold_depth_of(labels)) == expected
