"""Template libraries: unit vectors in int8 with their labels, as one memory-mapped safetensors file."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike
from fold_jax.io.versions import check_stamp, stamp
from fold_jax.retrieval.search import Points


def quantize(vectors: np.ndarray) -> np.ndarray:
    """int8 vectors of the same directions, to a cosine of 0.999 or better. Only directions are ever used."""
    return np.rint(vectors * (127 / np.abs(vectors).max(axis=-1, keepdims=True))).astype(np.int8)


def write_library(
    path: PathLike,
    points: Points,
    columns: Mapping[str, Sequence[str]],
    model: str,
    fingerprint: str,
    fold_depth: int = 2,
) -> None:
    """Stores int8 vectors and any sketches, a text of each column for each, and which model made them."""
    tensors = {name: array for name, array in points._asdict().items() if array is not None}
    for name, texts in columns.items():
        encoded = [text.encode() for text in texts]
        tensors[f"{name}.text"] = np.frombuffer(b"".join(encoded), np.uint8)
        offsets = np.cumsum([0, *map(len, encoded)])
        tensors[f"{name}.offsets"] = offsets.astype(np.min_scalar_type(offsets[-1]))
    metadata = stamp("library") | {"model": model, "fingerprint": fingerprint, "fold_depth": str(fold_depth)}
    # Not `save_file`, whose files only their owner can read.
    Path(path).write_bytes(save(tensors, metadata))


def is_library(path: PathLike) -> bool:
    """Whether the file starts as safetensors do: a header's length in 8 bytes, then JSON."""
    with Path(path).open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


@dataclasses.dataclass(frozen=True)
class _Rows:
    """A tensor on disk that is read a slice at a time."""

    view: Any

    def __len__(self) -> int:
        return self.view.get_shape()[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.view[slice(*rows.indices(len(self)))]


class Library:
    """An open library. It has `label` and `digest`, with a reference's `length` or else `id` and `sequence`."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        if not Path(path).is_file():
            raise FoldJaxError(f"{path}: no such library file; `fold-jax index` makes one")
        try:
            self._file = safe_open(Path(path), "numpy")
            metadata = self._file.metadata()
            check_stamp(path, "library", metadata)
            self.model: str = metadata["model"]
            self.fingerprint: str = metadata["fingerprint"]
            self.fold_depth = int(metadata["fold_depth"])
            status = Path(path).stat()
            self.identity = f"{Path(path).resolve()} {status.st_size} {status.st_mtime_ns}"  # changes with the file
            stored = ["vectors", *{"sketches"}.intersection(self._file.keys())]
            self.points = Points(*(_Rows(self._file.get_slice(name)) for name in stored))
        except (OSError, KeyError, ValueError, SafetensorError) as error:
            raise FoldJaxError(f"{path}: not a fold_jax library, or a damaged one") from error

    def column(self, name: str, positions: Sequence[int] | np.ndarray | None = None) -> list[str]:
        """The column's texts at `positions`, or all of them."""
        if f"{name}.text" not in self._file.keys():  # noqa: SIM118
            raise FoldJaxError(f"{self.path}: has no {name} column; `fold-jax index` makes a library that does")
        offsets = self._file.get_tensor(f"{name}.offsets")
        text = self._file.get_tensor(f"{name}.text").tobytes()
        chosen = slice(None) if positions is None else np.asarray(positions, int)
        return [
            text[start:stop].decode()
            for start, stop in zip(offsets[:-1][chosen].tolist(), offsets[1:][chosen].tolist(), strict=True)
        ]
