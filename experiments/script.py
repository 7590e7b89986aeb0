"""How the scripts here start, time a process, and keep their results."""

import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from absl import app

from fold_jax.io.files import atomic

FOLDER = Path(__file__).parent / "results"


def run(main: Callable[[list[str]], None]) -> None:
    """As absl's, without the notes that JAX and Orbax log."""
    logging.disable(logging.INFO)
    app.run(main)


def measure(*command: object, cwd: Path | None = None) -> dict[str, float]:
    """The wall time and the peak resident memory of a whole process, on Linux."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return {"seconds": time.perf_counter() - start, "peak_memory_gb": usage.ru_maxrss * 1024 / 1e9}


def read_results(name: str) -> dict[str, Any]:
    """What `results/NAME.json` holds so far."""
    path = FOLDER / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def update_results(name: str, results: dict[str, Any]) -> None:
    """Adds or replaces entries of `results/NAME.json`, to three decimals, and prints them."""
    rounded = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 3))
    print(json.dumps(rounded), flush=True)
    with atomic(FOLDER / f"{name}.json") as partial:
        partial.write_text(json.dumps(read_results(name) | rounded, indent=1) + "\n", encoding="utf-8")
