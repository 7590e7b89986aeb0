"""Time, memory, and the matmul rate that a task is held against."""

import functools
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from fold_jax.numerics import on_cpu, product


def seconds(run: Callable[[], Any]) -> float:
    """Wall time, until the devices have finished."""
    start = time.perf_counter()
    jax.block_until_ready(run())
    return time.perf_counter() - start


def peak_bytes() -> int:
    """The most memory that a device has held; on a CPU, that the process has."""
    if stats := jax.local_devices()[0].memory_stats():
        return stats["peak_bytes_in_use"]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def matmul_rate(dtype: str) -> float:
    """Operations a second of one device, in the best of several large products."""
    side = 1536 if on_cpu() else 8192
    matrix = jax.device_put(np.random.default_rng(0).standard_normal((side, side), np.float32)).astype(dtype)
    multiply = jax.jit(functools.partial(product, "ij,jk->ik", dtype=dtype))
    return 2 * side**3 / min(seconds(lambda: multiply(matrix, matrix)) for _ in range(20))
