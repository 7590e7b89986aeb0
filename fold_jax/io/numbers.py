"""Blocks of numbers in the text files of other programs."""

from collections.abc import Iterable, Iterator

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike


def parse_numbers(
    path: PathLike, lines: Iterable[tuple[int, str]], expected: str, columns: range | None = None
) -> np.ndarray:
    """A [line, column] of at least one numbered line. `expected` says what a line that is refused should hold."""
    numbers: list[int] = []

    def texts() -> Iterator[str]:
        for number, text in lines:
            numbers.append(number)
            yield text
        if not numbers:
            raise FoldJaxError(f"{path}: holds no lines of {expected}")

    try:
        values = np.loadtxt(texts(), np.float32, comments=None, usecols=columns, ndmin=2)
    except ValueError:
        raise FoldJaxError(f"{path}: line {numbers[-1]}: expected {expected}") from None
    require_finite(path, values, "line", numbers)
    return values


def require_finite(path: PathLike, values: np.ndarray, unit: str, numbers: list[int] | range) -> None:
    """Refuses what would not be finite as a feature, which is float16, and names its row by `unit` and `numbers`."""
    if (odd := np.argwhere(~(np.abs(values) <= np.finfo(np.float16).max))).size:
        value = f"{values[tuple(odd[0])]:g}".replace("nan", "NaN")
        raise FoldJaxError(f"{path}: {unit} {numbers[odd[0, 0]]}: holds {value}; numbers must be within ±65,504")
