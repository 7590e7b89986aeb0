"""Embeddings in HDF5, one dataset per record id, as UniProt ships them."""

import collections
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import h5py
import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike


def dataset_names(ids: Sequence[str]) -> Iterator[str]:
    """A unique name for each id: the id itself wherever that is possible."""
    reserved, given = set(ids), set()
    counters: dict[str, Iterator[int]] = collections.defaultdict(lambda: itertools.count(2))
    for original in ids:
        name = safe = re.sub(r"[/\x00]|^\.?$", "_", original)
        while name in given or (name != original and name in reserved):
            name = f"{safe}_{next(counters[safe])}"
        given.add(name)
        yield name


class _QuietFile(io.FileIO):
    """Keeps a failure to write from HDF5, which crashes the process when it closes a file after one."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        left = memoryview(data)
        try:
            while left:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0


def write_embeddings(
    path: PathLike, ids: Sequence[str], vectors: Iterable[np.ndarray], attributes: Mapping[str, str]
) -> None:
    """Keeps the records' order. A dataset that is not named by its id has it in `original_id`."""
    with _QuietFile(path, "w+") as raw, h5py.File(raw, "w", track_order=True) as file:
        file.attrs.update(attributes)
        for original, name, vector in zip(ids, dataset_names(ids), vectors, strict=True):
            dataset = file.create_dataset(name, data=vector)
            if name != original:
                dataset.attrs["original_id"] = original.replace("\0", "\ufffd")
            if raw.error:
                break
    if raw.error:
        raise raw.error


def read_embeddings(path: PathLike, ids: Sequence[str]) -> np.ndarray:
    """The [id, dim] vectors of `ids`."""
    try:
        with h5py.File(path, "r") as file:
            datasets = {item.attrs.get("original_id", name): item for name, item in file.items()}
            for name in ids:
                if not isinstance(datasets.get(name), h5py.Dataset):
                    raise FoldJaxError(f"{path}: no embedding for {name}")
            vectors = [np.asarray(datasets[name], np.float32) for name in ids]
    except (OSError, ValueError, TypeError) as error:
        cause = "No such file or directory" if isinstance(error, FileNotFoundError) else "not an HDF5 file of vectors"
        raise FoldJaxError(f"{path}: {cause}") from error
    for name, vector in zip(ids, vectors, strict=True):
        if vector.ndim != 1 or vector.shape != vectors[0].shape:
            raise FoldJaxError(f"{path}: {name} has shape {vector.shape}; expected vectors of one length")
        if not (np.isfinite(vector).all() and vector.any()):
            raise FoldJaxError(f"{path}: {name} is all zeros or not finite")
    return np.stack(vectors)
