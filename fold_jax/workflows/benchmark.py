"""`benchmark`: throughput on the devices at hand."""

from typing import Any

import jax

from fold_jax.benchmarks import meters
from fold_jax.benchmarks.tasks import TASKS
from fold_jax.errors import FoldJaxError
from fold_jax.numerics import on_cpu


def benchmark(task: str, *, size: int | None = None, precision: str = "auto") -> dict[str, Any]:
    """Runs a task once to compile it, then once against the clock.

    The tasks are `train`, `cnn_blstm`, `dcnn_blstm`, `encoder`, `esm`, `prototypes` and `search`. Rates count real
    residues, not padding. `matmul_share` is the part of the time that the task's matrix products would take at
    the rate that one large product reaches in the same run. `compile_seconds` is how much longer the first run took.
    """
    if task not in TASKS:
        raise FoldJaxError(f"no benchmark {task!r}; the tasks are: {', '.join(TASKS)}")
    if size is not None and size < 1:
        raise FoldJaxError(f"size must be at least 1, not {size}")
    prepare, cpu_size, accelerator_size = TASKS[task]
    size = size or (cpu_size if on_cpu() else accelerator_size)
    job = prepare(size, precision)
    first = meters.seconds(job.compile_ahead) + meters.seconds(job.run)
    elapsed = meters.seconds(job.run)
    peak = meters.peak_bytes()
    rate = meters.matmul_rate(job.dtype) * (1 if on_cpu() else job.devices)
    return {
        "task": task,
        "size": size,
        "device": jax.local_devices()[0].device_kind,
        "devices": job.devices,
        "precision": job.dtype,
        "jax": jax.__version__,
        job.unit: job.amount,
        "seconds": elapsed,
        f"{job.unit}_per_second": job.amount / elapsed,
        "compile_seconds": max(0.0, first - elapsed),
        "peak_memory_gb": peak / 1e9,
        "matmul_gflops": rate / 1e9,
        "matmul_share": job.flops / elapsed / rate,
    }
