"""Contact maps as CCMpred and CCMpredPy write them."""

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, read_lines
from fold_jax.io.numbers import parse_numbers


def read_contacts(path: PathLike) -> np.ndarray:
    """A [length, length] of coupling scores. The `#>META>` trailer is passed over."""
    rows = ((number, line) for number, line in read_lines(path) if not line.startswith("#"))
    scores = parse_numbers(path, rows, "a square matrix's numbers, with tabs or spaces between them")
    if scores.shape[0] != scores.shape[1]:
        raise FoldJaxError(f"{path}: not square: {scores.shape[0]} rows of {scores.shape[1]} numbers")
    return scores
