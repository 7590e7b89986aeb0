"""Times fold_jax beside its PyTorch peers, in one run, on the devices at hand. Keep the machine quiet.

python experiments/versus_pytorch.py [--tasks train,encoder] [--fasta proteins.fa]

Every contestant runs in a process of its own. A first round tries each of the peer's settings. Then ours and
the peer's best take turns, and the ratio is that of their median rates.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import script
import torch
from absl import flags

from fold_jax.benchmarks.tasks import TASKS
from fold_jax.benchmarks.workloads import random_sequences
from fold_jax.io.fasta import Record, read_fasta, write_fasta
from fold_jax.workflows.model import CARD, SHIPPED

CHOSEN = flags.DEFINE_list("tasks", [*TASKS, "embed"], "what to time")
FASTA = flags.DEFINE_string("fasta", None, "the input of `embed` (default: made-up sequences of SCOPe-like lengths)")
ESM = flags.DEFINE_string("esm", None, "a folder with ESM-2 150M, instead of the download")
SIZES = flags.DEFINE_list("sizes", [], "other sizes than the usual, such as train=4,embed=64")
AS_THE_PAPER = flags.DEFINE_list("papers_way", ["train", "encoder", "esm", "prototypes"], "what to time that way too")
ROUNDS = flags.DEFINE_integer("rounds", 3, "turns that each of the two takes")
HERE, GPU = Path(__file__).parent, torch.cuda.is_available()
OURS = sys.executable, "-m", "fold_jax"
Settings = dict[str, Any]


def grid(**choices: list) -> list[Settings]:
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


# Without 16-bit arithmetic in the processor, PyTorch emulates it, many times slower than float32.
FAST = "float16" if GPU else "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
TRANSFORMER = grid(precision=[FAST], tokens=[8192, 32768] if GPU else [512, 2048])
IN_TRAINING = ["float32"] * (not GPU) + ["autocast", FAST] * (FAST != "float32")
TRAINER = {"packed": [False], "by_length": [True], "graphs": [False]}
ONLY_ON_A_GPU = [grid(precision=[FAST], **TRAINER | {setting: [True]})[0] for setting in ("packed", "graphs")]
CANDIDATES = {
    "train": grid(precision=IN_TRAINING, **TRAINER) + ONLY_ON_A_GPU * GPU,
    "cnn_blstm": grid(precision=IN_TRAINING, packed=[False, True]),
    "dcnn_blstm": grid(precision=IN_TRAINING, channels_last=[False, True]),
    "encoder": grid(
        precision=[FAST] + ["int8"] * (not GPU),
        packed=[False] + [True] * GPU,
        by_length=[True],
        batch=[256, 1024] if GPU else [32, 64],
    ),
    "esm": TRANSFORMER,
    "embed": TRANSFORMER,
    "prototypes": grid(form=["gram"]),
    "search": grid(block=[4096, 32768]),
}
# The paper's way is slow, so it gets a smaller workload of the same spread.
PAPER = {"precision": "float32", "packed": True, "by_length": False}
PAPERS_WAY = {
    "train": (16 if GPU else 1, PAPER | {"graphs": False}),
    "encoder": (1024 if GPU else 128, PAPER | {"batch": 64}),
    "esm": (512 if GPU else 32, {"precision": "float32", "tokens": 1024}),
    "prototypes": (10, {"form": "pdist"}),
}


def size_of(task: str, usual: int) -> int:
    return int(dict(size.split("=") for size in SIZES.value).get(task, usual))


def output(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=HERE, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def contest(ours: Callable[[], Settings], peer: Callable[[Settings], Settings], candidates: list[Settings]) -> Settings:
    tried = [settings | peer(settings) for settings in candidates] if len(candidates) > 1 else []
    best = candidates[max(range(len(tried)), key=lambda i: tried[i]["rate"], default=0)]
    our_runs, peer_runs = zip(*((ours(), peer(best)) for _ in range(ROUNDS.value)), strict=True)
    our_rates, peer_rates = ([run["rate"] for run in runs] for runs in (our_runs, peer_runs))
    return {
        "ratio": statistics.median(our_rates) / statistics.median(peer_rates),
        "our_rates": our_rates,
        "peer_rates": peer_rates,
        "ours": sorted(our_runs, key=lambda run: run["rate"])[len(our_runs) // 2],
        "peer": best,
        "tried": tried,
    }


def in_process(task: str) -> Settings:
    """The work of `fold-jax benchmark TASK`, after a warm-up."""
    size = size_of(task, TASKS[task][2 if GPU else 1])

    def ours() -> Settings:
        result = json.loads(output(*OURS, "benchmark", task, "--size", size, "--json"))
        return result | {"rate": next(value for key, value in result.items() if key.endswith("_per_second"))}

    def peer(settings: Settings, size: int = size) -> Settings:
        return json.loads(output(sys.executable, "-m", "peers", task, size, json.dumps(settings)))

    results = contest(ours, peer, CANDIDATES[task])
    if task in AS_THE_PAPER.value:
        smaller, settings = PAPERS_WAY[task]
        results["papers_way"] = settings | peer(settings, smaller)
    return results


def whole_process(folder: Path) -> Settings:
    """From FASTA to HDF5, start-up included. The peer stops at the last layer that `base` needs, as ours does."""
    fasta = Path(FASTA.value).resolve() if FASTA.value else folder / "made_up.fa"
    if not FASTA.value:
        size = size_of("embed", 8192 if GPU else 256)
        write_fasta(fasta, (Record(str(n), text) for n, text in enumerate(random_sequences(size))))
    residues = sum(len(record.sequence) for record in read_fasta(fasta))
    features = json.loads((SHIPPED / "base" / CARD).read_bytes())["features"]
    esm, out = os.path.abspath(ESM.value) if ESM.value else features["esm"], folder / "out.h5"  # noqa: PTH100

    def timed(*command: object) -> Settings:
        figures = script.measure(*command, cwd=HERE)
        return figures | {"rate": residues / figures["seconds"]}

    def ours() -> Settings:
        return timed(*OURS, "embed", fasta, "--out", out, "--esm", esm)

    def peer(settings: Settings) -> Settings:
        return timed(sys.executable, "-m", "peers.embed", fasta, out, esm, max(features["layers"]), *settings.values())

    return {"residues": residues, "our_first_run": ours()} | contest(ours, peer, CANDIDATES["embed"])


def main(_: list[str]) -> None:
    name = f"speed_{'gpu' if GPU else 'cpu'}_{FAST}_jax{version('jax')}"
    script.update_results(
        name, {"versions": {package: version(package) for package in ("jax", "torch", "transformers", "numpy")}}
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FOLD_JAX_CACHE"] = folder  # so that a first run has to compile
        for task in CHOSEN.value:
            script.update_results(name, {task: whole_process(Path(folder)) if task == "embed" else in_process(task)})


if __name__ == "__main__":
    script.run(main)
