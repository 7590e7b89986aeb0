"""DeepSVM-fold's Table 1: three views and their combinations on LINDAHL's halves, by the SVM and by the plain cosine.

python experiments/deepsvm_table1.py --data data --workdir runs/deepsvm
python experiments/deepsvm_table1.py --data data --workdir runs/deepsvm_cpu --cpu --deepfr --extra base.h5

The same command resumes. Each network is trained in WORKDIR/NAME, and leaves its LINDAHL embeddings as WORKDIR/NAME.h5.
"""

from pathlib import Path

import script
from absl import flags
from inputs import DATA, STORE, define_overrides

import fold_jax
from fold_jax.cli.process import tune_process
from fold_jax.io.files import atomic
from fold_jax.io.hdf5 import write_embeddings
from fold_jax.io.labels import read_domains
from fold_jax.training.config import load_config
from fold_jax.workflows.dataset import open_store, stored_features

CONFIGS = {"pssm": "deepsvm_pssm", "psfm": "deepsvm_psfm", "contacts": "deepsvm_contacts"}
BEST = ["psfm", "contacts"]  # in the paper
ROWS = [["pssm"], ["psfm"], ["contacts"], ["pssm", "contacts"], BEST, ["pssm", "psfm", "contacts"]]
SHORT_LMCL = {"lmcl.epochs": 16, "lmcl.learning_rate": 5e-3, "lmcl.schedule": "cosine"}

HALVES = flags.DEFINE_list("halves", None, "LE_a and LE_b (default: half_a.txt and half_b.txt of --data)")
WORKDIR = flags.DEFINE_string("workdir", None, "the folder for the runs and their embeddings", required=True)
CPU = flags.DEFINE_bool("cpu", False, "the `_cpu` configs")
LMCL = flags.DEFINE_bool("lmcl", False, "train with FoldHSphere's LMCL, where the paper has softmax")
DEEPFR = flags.DEFINE_bool("deepfr", False, "also train DeepFR's network, as a further view")
EXTRA = flags.DEFINE_list("extra", [], "further views, as HDF5 embeddings of LINDAHL")
OVERRIDES = define_overrides()


def trained_view(name: str, config: str, test: Path) -> Path:
    """Trains a network unless its run has finished, and gives the file of its embeddings of `test`."""
    config += "_cpu" * CPU.value
    overrides = OVERRIDES()
    if LMCL.value:
        overrides = {"loss": "lmcl", "lmcl.margin": 0.25} | (SHORT_LMCL if CPU.value else {}) | overrides
    model = fold_jax.Model(fold_jax.train(config, Path(WORKDIR.value, name), overrides=overrides, store=STORE.value))
    domains, path = read_domains(test), Path(WORKDIR.value, f"{name}.h5")
    vectors = model.embedder(stored_features(open_store(load_config(config, overrides), domains, STORE.value), domains))
    made_by = {"model": config, "fingerprint": model.card.fingerprint, "features": model.card.features.origin}
    with atomic(path) as partial:
        write_embeddings(partial, [domain.id for domain in domains], vectors, made_by)
    return path


def main(_: list[str]) -> None:
    tune_process()
    test = Path(DATA.value, "test.fa")
    halves = HALVES.value or [Path(DATA.value, f"half_{half}.txt") for half in "ab"]
    views = {Path(file).stem: Path(file) for file in EXTRA.value}
    if len(views) < len(EXTRA.value) or views.keys() & {*CONFIGS, "deepfr"}:
        raise fold_jax.FoldJaxError("each file of --extra needs a name that no other view has")
    for name, config in (CONFIGS | ({"deepfr": "deepfr"} if DEEPFR.value else {})).items():
        views[name] = trained_view(name, config, test)

    def row(names: list[str]) -> dict:
        given = {"embeddings": [views[name] for name in names], "halves": halves}
        svm, cosine = fold_jax.evaluate(test, fusion="svm", **given), fold_jax.evaluate(test, **given)
        return {"svm": svm["two_fold"], "cosine": cosine["two_fold"]}

    further = [names for name in views if name not in CONFIGS for names in ([name], [*BEST, name])]
    for table, rows in ("table 1", ROWS), ("further views, not in the paper", further):
        name = "deepsvm_table1" + "_cpu" * CPU.value + "_lmcl" * LMCL.value
        script.update_results(name, {table: {"+".join(names): row(names) for names in rows}})


if __name__ == "__main__":
    script.run(main)
