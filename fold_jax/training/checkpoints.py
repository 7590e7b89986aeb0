"""A stage's latest state, kept with Orbax."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from orbax.checkpoint import v1 as ocp

from fold_jax.errors import FoldJaxError
from fold_jax.training.parallel import State


@contextlib.contextmanager
def open_checkpoints(folder: Path) -> Iterator[ocp.training.Checkpointer]:
    """A save appears whole or not at all, and what a killed save left behind is removed here."""
    keep = ocp.training.preservation_policies.LatestN(n=1)
    with ocp.training.Checkpointer(folder.resolve(), preservation_policy=keep, cleanup_tmp_directories=True) as opened:
        yield opened


def restore(checkpoints: ocp.training.Checkpointer, fresh: State) -> tuple[int, State]:
    """The latest step and its state as NumPy arrays, or step 0 and `fresh`."""
    if checkpoints.latest is None:
        return 0, fresh
    step = checkpoints.latest.step
    try:
        return step, checkpoints.load(step, fresh)
    except Exception as error:  # Orbax and TensorStore raise many kinds, plain Exception among them
        raise FoldJaxError(f"{checkpoints.directory}: checkpoint {step} is damaged: {type(error).__name__}") from error
