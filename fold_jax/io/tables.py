"""Tab-separated tables: those that we write, and lists of ids and of pair scores that users bring."""

import array
import collections
import contextlib
import csv
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, read_lines, text_output

_SEPARATORS = str.maketrans(',;"', "   ")
_DECIMAL_COMMA, _OTHER_SEPARATOR = re.compile(r"\d,\d"), re.compile(r"[^,\s]\s+[^,\s]|;|\"-?\d+,\d+\"")


@contextlib.contextmanager
def rows_to(path: PathLike | None, row_type: Any) -> Iterator[tuple[Callable[[Iterable[Any]], None], list | None]]:
    """Gives a function that adds dataclass rows to a table, and if there is no `path`, the list that they go to.

    None is an empty cell.
    """
    if path is None:
        collected: list = []
        yield collected.extend, collected
        return
    columns = [field.name for field in dataclasses.fields(row_type)]
    with text_output(path) as out:
        writer = csv.writer(out, delimiter="\t", lineterminator="\n")
        writer.writerow(columns)

        def add(rows: Iterable[Any]) -> None:
            for row in rows:
                cells = (getattr(row, column) for column in columns)
                writer.writerow(f"{cell:.4f}" if isinstance(cell, float) else cell for cell in cells)

        yield add, None


def _cells(line: str) -> list[str]:
    return [] if line.startswith("#") else line.translate(_SEPARATORS).split()


def read_rows(path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows of words that tabs, spaces, commas or semicolons separate. `#` starts a comment line."""
    for number, line in read_lines(path):
        if cells := _cells(line):
            yield number, cells


def positions_of(ids: Sequence[str], path: PathLike) -> dict[str, int]:
    """Each id's place among the records of the file `path`, by which the tables here refer to it."""
    if len(positions := {name: position for position, name in enumerate(ids)}) < len(ids):
        raise FoldJaxError(f"{path}: record {collections.Counter(ids).most_common(1)[0][0]}: its id is not unique")
    return positions


def read_ids(path: PathLike, positions: Mapping[str, int]) -> np.ndarray:
    """The positions of the ids in a file of one id a line. The published halves' `id.label` is read too."""
    found = []
    for number, (name, *_) in read_rows(path):
        if (position := positions.get(name, positions.get(name.rpartition(".")[0]))) is None:
            raise FoldJaxError(f"{path}: line {number}: {name} is not in the labelled set")
        found.append(position)
    if not found:
        raise FoldJaxError(f"{path}: holds no ids")
    return np.unique(found)


class PairTable(NamedTuple):
    """Rows of scores for pairs of a set of so many `proteins`, in the order of their `keys`."""

    names: list[str]
    proteins: int
    keys: np.ndarray  # query * proteins + template
    scores: np.ndarray  # [row, column]

    def scores_of(self, pairs: np.ndarray) -> np.ndarray:
        """[pair, column]. A pair that is listed one way only has those scores both ways, and else NaN."""
        found = np.full((len(pairs), len(self.names)), np.nan)
        for keys in pairs @ [1, self.proteins], pairs @ [self.proteins, 1]:
            rows = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            listed = self.keys[rows] == keys
            found[listed] = self.scores[rows[listed]]
        return found


def read_pairs(path: PathLike, positions: Mapping[str, int]) -> PairTable:
    """Rows of `query template score...`. The columns have the header's names, or else are numbered."""
    keys, numbers, values = array.array("q"), array.array("q"), array.array("d")
    header: list[str] = []
    width = 0

    def misshapen(number: int) -> FoldJaxError:
        scores = "score`" if width == 3 else f"score...` with {width - 2} scores, as in the first row"
        return FoldJaxError(f"{path}: line {number}: expected `query template {scores}, with a decimal point")

    for number, line in read_lines(path):
        if not (cells := _cells(line)):
            continue
        if not width and positions.keys().isdisjoint(cells[:2]):
            header = cells  # or a title
            continue
        width = width or max(len(cells), 3)
        if "," in line and _OTHER_SEPARATOR.search(line) and _DECIMAL_COMMA.search(line):
            raise FoldJaxError(f"{path}: line {number}: has a decimal comma; write scores with a decimal point")
        if len(cells) != width:
            raise misshapen(number)
        try:
            values.extend(map(float, cells[2:]))
            keys.append(positions[cells[0]] * len(positions) + positions[cells[1]])
        except ValueError:
            raise misshapen(number) from None
        except KeyError as error:
            raise FoldJaxError(f"{path}: line {number}: {error.args[0]} is not in the labelled set") from None
        numbers.append(number)
    if not width:
        raise FoldJaxError(f"{path}: holds no rows of `query template score` for the labelled set")
    scores = np.asarray(values).reshape(len(keys), -1)
    if (unknown := np.isnan(scores).any(axis=1)).any():
        raise misshapen(numbers[unknown.argmax()])
    order = np.argsort(-scores[:, 0], kind="stable")  # of several scores for a pair, as of local alignments, the best
    distinct, firsts = np.unique(np.asarray(keys)[order], return_index=True)
    if width > 3 and len(distinct) < len(keys):
        raise FoldJaxError(f"{path}: line {numbers[np.delete(order, firsts)[0]]}: its pair has another row too")
    named = len(header) == width == len(set(header))
    names = header[2:] if named else [f"column_{column}" for column in range(1, width - 1)]
    return PairTable(names, len(positions), distinct, scores[order[firsts]])


def write_pairs(
    path: PathLike, ids: Sequence[str], names: Sequence[str], blocks: Iterable[tuple[np.ndarray, np.ndarray]]
) -> None:
    """The table that `read_pairs` reads, from blocks of [pair, 2] positions with their [pair, column] scores."""
    row = "%s\t%s" + "\t%.6g" * len(names) + "\n"
    with text_output(path) as out:
        print("query", "template", *names, sep="\t", file=out)
        for pairs, scores in blocks:
            for (query, template), values in zip(pairs.tolist(), scores, strict=True):
                out.write(row % (ids[query], ids[template], *values.tolist()))


def read_scores(path: PathLike, positions: Mapping[str, int]) -> np.ndarray:
    """A [query, template] matrix from rows of `query template score`, higher being closer.

    A pair that is listed one way only has that score both ways, and one that is not listed ranks last.
    """
    table = read_pairs(path, positions)
    if len(table.names) > 1:
        raise FoldJaxError(f"{path}: has {len(table.names)} scores for a pair; keep one, or give --fusion forest")
    scores = np.full((len(positions), len(positions)), -np.inf)
    for side in scores.T, scores:
        side.flat[table.keys] = table.scores[:, 0]
    return scores
