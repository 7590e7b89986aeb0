"""Tab-separated tables: those that we write, and lists of ids and of pair scores that users bring."""

import contextlib
import csv
import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, read_lines, text_output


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


def read_rows(path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows of words that tabs, spaces, commas or semicolons separate. `#` starts a comment line."""
    for number, line in read_lines(path):
        if not line.startswith("#") and (cells := re.findall(r'[^\s,;"]+', line)):
            yield number, cells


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


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def read_scores(path: PathLike, positions: Mapping[str, int]) -> np.ndarray:
    """A [query, template] matrix from rows of `query template score`, higher being closer.

    A pair that is listed one way only has that score both ways, and one that is not listed ranks last.
    """
    scores = np.full((len(positions), len(positions)), np.nan)
    started = False
    for number, cells in read_rows(path):
        if not started and not any(cell in positions for cell in cells[:2]):
            continue  # a title or a header
        started = True
        if len(cells) != 3 or math.isnan(score := _number(cells[2])):
            raise FoldJaxError(f"{path}: line {number}: expected `query template score`, with a decimal point")
        if unknown := [name for name in cells[:2] if name not in positions]:
            raise FoldJaxError(f"{path}: line {number}: {unknown[0]} is not in the labelled set")
        pair = positions[cells[0]], positions[cells[1]]
        if not scores[pair] >= score:  # of several scores for a pair, as from local alignments, the best
            scores[pair] = score
    if not started:
        raise FoldJaxError(f"{path}: holds no rows of `query template score` for the labelled set")
    return np.nan_to_num(np.where(np.isnan(scores), scores.T, scores), nan=-np.inf)
