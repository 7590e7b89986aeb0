"""The finished results of a job that is not done yet, in a file that only grows."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fold_jax.errors import FoldJaxError


def append_results(path: Path, results: dict[str, bytes]) -> None:
    """Adds one line of JSON. It starts with a line break, which closes a line that a kill has cut short."""
    try:
        with path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(results))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise FoldJaxError(f"{path}: {error.strerror}; the same command goes on from what is saved there") from error


def read_results(path: Path) -> Iterator[tuple[str, bytes]]:
    """The results on the whole lines of the file, if there is one."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with contextlib.suppress(msgspec.DecodeError):
                yield from msgspec.json.decode(line, type=dict[str, bytes]).items()
