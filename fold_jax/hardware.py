"""What suits the devices at hand: precision, batch size, and how work is spread over them."""

import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache
from numpy._core._multiarray_umath import __cpu_features__

from fold_jax.errors import FoldJaxError
from fold_jax.io.cache import cache_folder
from fold_jax.numerics import on_cpu
from fold_jax.progress import say

PRECISIONS = ("float32", "bfloat16", "float16")
AMPERE = 8  # its compute capability
_FEWEST_POSITIONS = 64
DeviceCall = tuple[Any, Callable[..., Any], tuple]


@dataclasses.dataclass(frozen=True)
class Shapes:
    """How large the pieces of work should be."""

    positions: int  # tokens in a batch of ESM-2, padding included
    per_octave: int  # length buckets in each doubling of length
    max_logits: int  # attention logits alive at once
    full: bool  # pad every batch to its most rows: an accelerator picks its kernels, and so its rounding, by shape

    @property
    def chunk(self) -> int:
        """Residues that are worked on between two saves."""
        return 16 * self.positions * jax.local_device_count()


_halvings = 0  # how often this process has run out of device memory


def shapes() -> Shapes:
    """A CPU wants batches that fit its cache and compiles fast; an accelerator is the opposite."""
    positions, per_octave, max_logits = (1024, 8, 2**21) if on_cpu() else (16384, 2, 2**28)
    return Shapes(positions >> _halvings, per_octave, max_logits >> _halvings, full=not on_cpu())


def shrinking[**Arguments, Item](function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
    """Runs `function` again with halved `shapes` for as long as it runs out of device memory."""

    @functools.wraps(function)
    def retrying(*arguments: Arguments.args, **named: Arguments.kwargs) -> Item:
        global _halvings
        while True:
            try:
                return function(*arguments, **named)
            except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX raises either
                if "RESOURCE_EXHAUSTED" not in str(error):
                    raise
                if shapes().positions <= _FEWEST_POSITIONS:
                    raise FoldJaxError("out of device memory, even for one sequence at a time") from error
            _halvings += 1
            say("Out of device memory: going on with batches of half the size")

    return retrying


def cuda_capability() -> float:
    """The compute capability of an NVIDIA GPU, and 0 on any other device."""
    device = jax.local_devices()[0]
    is_cuda = device.platform == "gpu" and "cuda" in device.client.platform_version.lower()
    return float(device.compute_capability) if is_cuda else 0


def choose_precision(requested: str = "auto", training: bool = False) -> str:
    """The type of matmul operands. Sums and everything else stay in float32."""
    if requested != "auto":
        if requested not in PRECISIONS:
            raise FoldJaxError(f"precision {requested!r} is not one of: auto, {', '.join(PRECISIONS)}")
        return requested
    if jax.local_devices()[0].platform == "cpu":
        return "bfloat16" if __cpu_features__.get("AVX512BF16") else "float32"
    if 0 < (capability := cuda_capability()) < AMPERE:
        # No bfloat16 before Ampere, and gradients underflow in float16.
        return "float16" if capability >= 7 and not training else "float32"
    return "bfloat16"


def int8_suits(requested: str) -> bool:
    """Whether inference may use int8 where that loses nothing: on x86, unless float32 was asked for by name."""
    return on_cpu() and bool(__cpu_features__.get("AVX2")) and requested != "float32"


class Replicas:
    """Read-only weights, copied to each local device when it first gets work."""

    def __init__(self, weights: Any) -> None:
        self._devices = jax.local_devices()
        self._copies = [jax.device_put(weights, self._devices[0])]

    def map(self, jobs: Iterable[DeviceCall]) -> Iterator[tuple[Any, Any]]:
        """Runs `function(weights, *arrays)` for each `(item, function, arrays)` on the devices in turn, in order.

        One job more than there are devices is in flight, each in a thread. So no device waits for the host,
        and on a CPU one job fills the cores that the serial parts of another leave idle.
        """

        def run(turn: int, item: Any, function: Callable[..., Any], arrays: tuple) -> tuple[Any, Any]:
            return item, jax.device_get(function(self._copies[turn], *jax.device_put(arrays, self._devices[turn])))

        running: collections.deque[Future] = collections.deque()
        with ThreadPoolExecutor(len(self._devices) + 1) as pool:
            for (turn, device), job in zip(itertools.cycle(enumerate(self._devices)), jobs):
                if turn == len(self._copies):
                    self._copies.append(jax.device_put(self._copies[0], device))
                running.append(pool.submit(run, turn, *job))
                if len(running) > 2 * len(self._devices):
                    yield running.popleft().result()
            yield from map(Future.result, running)


@functools.cache
def use_compilation_cache() -> None:
    """Keeps compiled programs between runs, unless the caller has told JAX where to keep them."""
    if jax.config.jax_compilation_cache_dir is None:
        folder = cache_folder() / "compiled"
        with contextlib.suppress(OSError):  # a home that cannot be written to only costs time
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            compilation_cache.reset_cache()
