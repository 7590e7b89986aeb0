"""Seconds for every verb, as a command and in Python, on the least input that it takes and on a large one.

python experiments/verbs.py --labelled test_fold.fa.gz

The model has only two layers of the smallest ESM-2, so that the verbs' own costs are not lost behind ESM-2's.
Needs the programs that `fold-jax data` does.
"""

import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import script
from absl import flags

import fold_jax
from fold_jax.cli.process import tune_process
from fold_jax.io.fasta import Record, write_fasta
from fold_jax.io.labels import ancestor, read_domains

LABELLED = flags.DEFINE_string("labelled", None, "the large input, with headers like `>id a.1.1.2`", required=True)
VERBS = flags.DEFINE_list("verbs", None, "which to time (default: all)")
WORKDIR = flags.DEFINE_string("workdir", "runs/verbs", "for the model and what else the verbs need")
ESM = "facebook/esm2_t6_8M_UR50D"
SHORT = {"features.layers": 2, "features.stride": 8, "softmax.epochs": 1, "lmcl.epochs": 2, "shortcut.dim": 32}
PAIRED = 3  # `pairs` and `forest` take every third domain, since their work grows with the square


def cases(one: str, labelled: str, paired: str, large: bool, new: Callable[[], str]) -> dict[str, tuple[list, dict]]:
    """Each verb's operands and flags. `new` gives a name that nothing has yet."""
    model, tracks = {"model": "run"}, {"profiles": ESM, "store": "store"}
    training = {"config": "tiny", "workdir": new(), "store": new(), "overrides": SHORT | {"data": labelled}}
    return {
        "predict": ([one], model | {"out": new()}),
        "search": ([one], model | {"library": "library", "out": new()}),
        "embed": ([one], model | {"out": new()}),
        "index": ([one], model | {"out": new()}),
        "data": ([], {"domains": labelled, "test": "one.fa", "out": new()}),
        "features": ([one], {"config": "tiny", "store": new(), "overrides": SHORT}),
        "train": ([], training),
        "prototypes": ([], {"folds": 1154 if large else 4, "steps": 200, "out": new()}),
        "evaluate": ([], model | {"labels": labelled}),
        "sweep": ([], training | {"parts": 2, "out": new()}),
        "pairs": ([paired], tracks | {"out": new()}),
        "forest": ([paired], tracks | {"embeddings": "all.h5", "out": new()}),
        "svm": ([labelled], {"models": "run", "out": new()}),
        "classify": ([one], {"svm": "svm", "out": new()}),
        "plot": (["map", "all.h5"], {"labels": labelled, "out": f"{new()}.png"}),
        "benchmark": (["search"], {"size": 100_000 if large else 1}),
    }


def command(verb: str, operands: list, options: dict) -> float:
    options |= {f"config.{field}": value for field, value in options.pop("overrides", {}).items()}
    named = (f"--{name}={value}" for name, value in options.items())
    return script.measure(sys.executable, "-m", "fold_jax", verb, *operands, *named)["seconds"]


def function(verb: str, operands: list, options: dict) -> float:
    start = time.perf_counter()
    getattr(fold_jax, "extract_features" if verb == "features" else verb)(*operands, **options)
    return time.perf_counter() - start


def prepare(source: Path) -> None:
    """The model knows none of the timed sequences, so that `index` has to embed them."""
    domains = read_domains(source)
    folds = itertools.groupby(domains, lambda domain: ancestor(domain.label, "fold"))
    families = [list({d.label: d for d in members}.values()) for _, members in folds]
    few = [domain for members in [m for m in families if len(m) > 3][:2] for domain in members[:4]]
    for name, part in {"one": domains[:1], "few": few, "all": domains, "some": domains[::PAIRED]}.items():
        write_fasta(f"{name}.fa", (domain.record for domain in part))
    write_fasta("known.fa", (Record(domain.id, domain.sequence[1:], domain.label) for domain in domains))
    fold_jax.train("tiny", "run", overrides=SHORT | {"data": "known.fa", "splitter.steps": 50}, store="store")
    fold_jax.index("known.fa", "library", model="run")
    fold_jax.embed("all.fa", "all.h5", model="run")
    tracks = {"features.esm": ESM, "features.tracks": "pssm,psfm,structure,exposure"}
    paired = [domain.sequence for domain in few + domains[::PAIRED]]
    fold_jax.extract_features(paired, config="rescnn_bgru", overrides=tracks, store="store")
    fold_jax.svm("few.fa", "svm", models="run")


def timings(verb: str, scratch: str) -> dict[str, float]:
    """`cold` has an empty compilation cache. `large_first` finds there what the verbs before it have compiled."""
    names = (f"{scratch}/{number}" for number in itertools.count())

    def run(how: Callable[[str, list, dict], float], large: bool) -> float:
        files = ("all.fa", "all.fa", "some.fa") if large else ("one.fa", "few.fa", "few.fa")
        return how(verb, *cases(*files, large, names.__next__)[verb])

    with mock.patch.dict(os.environ, FOLD_JAX_CACHE=scratch):
        figures = {"small_cold": run(command, False), "small_warm": run(command, False)}
    run(function, False)
    figures["small_python"] = run(function, False)
    return figures | {"large_first": run(command, True), "large_python": run(function, True)}


def main(_: list[str]) -> None:
    tune_process()
    source = Path(LABELLED.value).resolve()
    Path(WORKDIR.value).mkdir(parents=True, exist_ok=True)
    os.chdir(WORKDIR.value)
    os.environ["FOLD_JAX_CACHE"] = str(Path("cache").resolve())
    if not Path("svm").exists():
        prepare(source)
    for compiled in Path("cache/compiled").glob("*"):
        compiled.unlink()
    for verb in VERBS.value or cases("", "", "", False, str):
        with tempfile.TemporaryDirectory() as scratch:
            script.update_results("verbs", {verb: timings(verb, scratch)})


if __name__ == "__main__":
    script.run(main)
