"""Time, compile time, memory, and the matmul rate that a task is held against."""

import contextlib
import functools
import resource
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from fold_jax.numerics import product


def seconds(run: Callable[[], Any]) -> float:
    """Wall time, until the devices have finished."""
    start = time.perf_counter()
    jax.block_until_ready(run())
    return time.perf_counter() - start


@contextlib.contextmanager
def compile_times() -> Iterator[list[float]]:
    """Collects the seconds of lowering and compiling that JAX reports."""
    times: list[float] = []

    def listen(event: str, duration_secs: float, **_: Any) -> None:
        if event.endswith(("jaxpr_to_mlir_module_duration", "backend_compile_duration")):
            times.append(duration_secs)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield times
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def peak_bytes() -> int:
    """The most memory that a device has held; on a CPU, that the process has."""
    if stats := jax.local_devices()[0].memory_stats():
        return stats["peak_bytes_in_use"]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def matmul_rate(dtype: str) -> float:
    """Operations a second of one device, in the best of several large products."""
    side = 1536 if jax.default_backend() == "cpu" else 8192
    matrix = jax.device_put(np.random.default_rng(0).standard_normal((side, side), np.float32)).astype(dtype)
    multiply = jax.jit(functools.partial(product, "ij,jk->ik", dtype=dtype))
    return 2 * side**3 / min(seconds(lambda: multiply(matrix, matrix)) for _ in range(20))
