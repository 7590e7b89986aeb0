"""`prototypes`: Thomson prototypes alone."""

import contextlib
import typing
from pathlib import Path

import numpy as np

from fold_jax import hardware
from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, atomic, protect_inputs
from fold_jax.training.checkpoints import read_checkpoint
from fold_jax.training.classifier import Loss
from fold_jax.training.prototypes import PrototypeConfig, random_start, thomson_prototypes
from fold_jax.training.stages import class_weights


def stage_weights(workdir: PathLike) -> dict[str, np.ndarray]:
    """The [fold, dim] class weights in the latest checkpoint of each stage of a run, by loss."""
    weights = {}
    for loss in typing.get_args(Loss):
        # Not through `open_checkpoints`, which would clear away the save that a running job is making.
        if saved := [path for path in Path(workdir, "checkpoints", loss).glob("*") if path.name.isdigit()]:
            latest = max(saved, key=lambda path: int(path.name))
            weights[loss] = np.asarray(class_weights(read_checkpoint(latest.resolve())))
    if not weights:
        raise FoldJaxError(f"{workdir}: has no checkpoints; name a workdir of `fold-jax train`")
    return weights


def read_matrix(path: PathLike) -> np.ndarray:
    """A [fold, dim] matrix from a `.npy` file."""
    try:
        start = np.asarray(np.load(path, allow_pickle=False), np.float32)
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise FoldJaxError(f"{path}: {getattr(error, 'strerror', None) or 'not a .npy file of numbers'}") from error
    if start.ndim != 2 or min(start.shape) < 2 or not (np.isfinite(start).all() and start.any(axis=1).all()):
        raise FoldJaxError(f"{path}: expected a finite [fold, dim] matrix with no row of zeros")
    return start


def _read_start(path: PathLike) -> np.ndarray:
    if not Path(path).is_dir():
        return read_matrix(path)
    if (weights := stage_weights(path).get("softmax")) is None:
        raise FoldJaxError(f"{path}: this run has no softmax stage to start from")
    return weights


def prototypes(
    out: PathLike | None = None,
    *,
    folds: int = 1154,
    dim: int = 512,
    initial: PathLike | None = None,
    seed: int = 0,
    **settings: float | str,
) -> np.ndarray:
    """[fold, dim] unit vectors, also saved to `out`.

    They start at random, or from `initial`: a `.npy` matrix, or a workdir with a softmax stage. `settings` are
    `loss`, `steps`, `learning_rate`, `exponent`, `penalty`, `starts` and `jitter`, as in a training config.
    """
    protect_inputs([out], [initial])
    try:
        config = PrototypeConfig(**settings)  # type: ignore[arg-type]
        if min(folds, dim) < 2 or seed < 0:
            raise ValueError("folds and dim must be at least 2, and seed at least 0")
    except ValueError as error:
        raise FoldJaxError(f"prototypes: {error}") from None
    start = _read_start(initial) if initial else random_start(folds, dim, seed)
    hardware.use_compilation_cache()
    with atomic(out) if out else contextlib.nullcontext() as partial:
        points, _ = thomson_prototypes(start, config, seed)
        if partial:
            with partial.open("wb") as file:
                np.save(file, points)
    return points
