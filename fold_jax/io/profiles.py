"""Sequence profiles and alignments: PSI-BLAST's ASCII PSSM, and HH-suite's HHM and A3M."""

import itertools
import string
from collections.abc import Iterator

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, read_lines
from fold_jax.io.numbers import parse_numbers

_INSERTIONS = str.maketrans("", "", string.ascii_lowercase + ". \t\0")  # MMseqs2 ends an alignment with a NUL
_ANNOTATIONS = (">ss_", ">sa_", ">aa_", ">Consensus")


def _columns(path: PathLike, lines: Iterator[tuple[int, str]], order: str, kind: str) -> list[int]:
    """Reads on past the line that heads the columns, and says where each letter of `order` is in it."""
    for _, line in lines:
        letters = line.removeprefix("HMM").split()[:20]
        if sorted(letters) == sorted(order):
            return list(map(letters.index, order))
    raise FoldJaxError(f"{path}: not {kind}: no line heads its columns with the 20 amino acids")


def _residues(path: PathLike, rows: list[tuple[int, str]], column: int) -> str:
    letters = [line.split(None, 2)[column].upper() for _, line in rows]
    for (number, _), letter in zip(rows, letters, strict=True):
        if len(letter) > 1 or letter not in string.ascii_uppercase:
            raise FoldJaxError(f"{path}: line {number}: {letter[:30]!r} is not an amino acid")
    return "".join(letters)


def read_pssm(path: PathLike, order: str) -> tuple[str, np.ndarray, np.ndarray]:
    """The sequence, its scores, and its frequencies from 0 to 1, as [length, letter of `order`]."""
    lines = read_lines(path)
    columns = _columns(path, lines, order, "a PSSM from PSI-BLAST's -out_ascii_pssm")
    # Where columns are three wide, a score of -10 touches the one before it.
    rows = [(number, line.replace("-", " -")) for number, line in lines if line[0].isdigit()]
    values = parse_numbers(path, rows, "a position, a residue, 20 scores and 20 percentages", range(2, 42))
    return _residues(path, rows, 1), values[:, columns], values[:, 20:][:, columns] / 100


def read_hhm(path: PathLike, order: str) -> tuple[str, np.ndarray, np.ndarray]:
    """The sequence, its frequencies as [length, letter of `order`], and each position's effective sequences."""
    lines = read_lines(path)
    columns = _columns(path, lines, order, "an HHM file")
    body = itertools.takewhile(lambda row: row[1] != "//", itertools.islice(lines, 2, None))
    rows = [(number, line.replace("*", "65000")) for number, line in body]  # -1000 log2 of a frequency of 0
    if len(rows) % 2 or next(lines, None):
        raise FoldJaxError(f"{path}: needs one whole model, with two lines for each residue")
    costs = parse_numbers(path, rows[::2], "a residue, a position and 20 emissions", range(2, 22))
    depths = parse_numbers(path, rows[1::2], "7 transitions and Neff", range(7, 8))[:, 0] / 1000
    frequencies = np.where(costs < 65000, 2 ** (-costs / 1000), 0)
    return _residues(path, rows[::2], 0), frequencies[:, columns], depths


def read_a3m(path: PathLike) -> list[str]:
    """The aligned sequences without their insertions, so all of one length. The first is the query."""
    records: list[tuple[int, str, list[str]]] = []
    for number, line in read_lines(path):
        if line.startswith(">"):
            records.append((number, line, []))
        elif records:
            records[-1][2].append(line.translate(_INSERTIONS))
        elif not line.startswith("#"):
            raise FoldJaxError(f"{path}: line {number}: not A3M: {line[:30]!r} is before any '>' header")
    rows = {number: "".join(parts) for number, header, parts in records if not header.startswith(_ANNOTATIONS)}
    if not (query := next(iter(rows.values()), "")).strip("-"):
        raise FoldJaxError(f"{path}: holds no query in upper case")
    for number, row in rows.items():
        if len(row) != len(query) or not row.isascii():
            raise FoldJaxError(f"{path}: line {number}: expected {len(query)} capitals and gaps, as in the query")
    return list(rows.values())
