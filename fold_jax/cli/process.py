"""Settings of the whole process, which the program may make and a library may not."""

import atexit
import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's malloc.h


def tune_process() -> None:
    """Spares the collector's passes over modules at the start and the end, and page faults on XLA's large buffers.

    glibc hands each buffer of over 32 MB back to the kernel, which then has to zero it again for the next step.
    Those of over 2 GB still go back: kept, each larger one would leave the one before it as a hole in the heap.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        for setting, value in (_TRIM_THRESHOLD, -1), (_MMAP_THRESHOLD, 2**31 - 1), (_ARENA_MAX, 1):
            ctypes.CDLL(None).mallopt(setting, value)
