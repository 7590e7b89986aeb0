"""`prototypes`: Thomson prototypes alone."""

import contextlib

import numpy as np

from fold_jax import hardware
from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike, atomic
from fold_jax.training.prototypes import PrototypeConfig, thomson_prototypes


def _read_start(path: PathLike) -> np.ndarray:
    try:
        start = np.asarray(np.load(path, allow_pickle=False), np.float32)
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise FoldJaxError(f"{path}: {getattr(error, 'strerror', None) or 'not a .npy file of numbers'}") from error
    if start.ndim != 2 or min(start.shape) < 2 or not (np.isfinite(start).all() and start.any(axis=1).all()):
        raise FoldJaxError(f"{path}: expected a finite [fold, dim] matrix with no row of zeros")
    return start


def prototypes(
    out: PathLike | None = None,
    *,
    folds: int = 1154,
    dim: int = 512,
    initial: PathLike | None = None,
    seed: int = 0,
    **settings: float,
) -> np.ndarray:
    """[fold, dim] unit vectors from the `.npy` matrix `initial` or from random ones, also saved to `out`.

    `settings` are `steps`, `learning_rate`, `exponent`, `starts` and `jitter`, as in a training config.
    """
    try:
        config = PrototypeConfig(**settings)  # type: ignore[arg-type]
        if min(folds, dim) < 2 or seed < 0:
            raise ValueError("folds and dim must be at least 2, and seed at least 0")
    except ValueError as error:
        raise FoldJaxError(f"prototypes: {error}") from None
    start = _read_start(initial) if initial else np.random.default_rng(seed).normal(size=(folds, dim))
    hardware.use_compilation_cache()
    with atomic(out) if out else contextlib.nullcontext() as partial:
        points, _ = thomson_prototypes(start, config, seed)
        if partial:
            with partial.open("wb") as file:
                np.save(file, points)
    return points
