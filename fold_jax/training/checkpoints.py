"""A stage's latest state, kept with Orbax."""

import contextlib
import dataclasses
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import jax
import numpy as np
import tensorstore
from orbax.checkpoint import v1 as ocp

from fold_jax.errors import FoldJaxError
from fold_jax.training.parallel import State


def _checksum(arrays: Iterable[np.ndarray]) -> int:
    """Of arrays in any order. Orbax keeps none, and would restore a changed value without a word."""
    return sum(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays)


@dataclasses.dataclass
class Checkpoints:
    """Orbax's checkpointer, with a checksum in each save."""

    orbax: ocp.training.Checkpointer
    _saving: ocp.AsyncResponse | None = None

    def wait(self) -> None:
        """Until the last save is on disk. Raises what it failed with."""
        if self._saving:
            self._saving.result()

    def save(self, step: int, state: State, force: bool) -> None:
        """Writes in the background: an accelerator takes hundreds of steps in that time."""
        self.wait()
        notes = {"crc32": _checksum(jax.tree.leaves(state))}
        self._saving = self.orbax.save_async(step, state, force=force, custom_metadata=notes)


@contextlib.contextmanager
def open_checkpoints(folder: Path) -> Iterator[Checkpoints]:
    """A save appears whole or not at all, and what a killed save left behind is removed here."""
    keep = ocp.training.preservation_policies.LatestN(n=1)
    with ocp.training.Checkpointer(folder.resolve(), preservation_policy=keep, cleanup_tmp_directories=True) as opened:
        yield (checkpoints := Checkpoints(opened))
        checkpoints.wait()


def _read_in_turn(folder: Path) -> Iterator[np.ndarray]:
    """Orbax reads all arrays at once. If one fails, those still being read each print a traceback of their own."""
    files = tensorstore.KvStore.open({"driver": "ocdbt", "base": {"driver": "file", "path": f"{folder}/"}}).result()
    for array, _, name in (key.decode().rpartition("/") for key in files.list().result()):
        if name == "zarr.json":
            yield tensorstore.open({"driver": "zarr3"}, kvstore=files / f"{array}/").result().read().result()


def read_checkpoint(path: Path, like: State | None = None) -> State:
    """The state in a step's folder, as NumPy arrays."""
    try:
        checksum = _checksum(_read_in_turn(path / "state"))
        state, notes = ocp.load(path, like), ocp.metadata(path).custom_metadata
    except Exception as error:  # Orbax and TensorStore raise many kinds, plain Exception among them
        raise FoldJaxError(f"{path.parent}: checkpoint {path.name} is damaged: it cannot be read") from error
    if isinstance(notes, dict) and notes.get("crc32", checksum) != checksum:  # release 0.1.0 wrote none
        raise FoldJaxError(f"{path.parent}: checkpoint {path.name} is damaged: its values have changed")
    return state


def restore(checkpoints: Checkpoints, fresh: State) -> tuple[int, State]:
    """The latest step and its state, or step 0 and `fresh`."""
    checkpoints.wait()
    if (latest := checkpoints.orbax.latest) is None:
        return 0, fresh
    return latest.step, read_checkpoint(Path(latest.path), fresh)
