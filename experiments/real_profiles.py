"""How good are ESM-2's stand-ins? One small ResCNN-BGRU on the TG set's real PSSM and PSIPRED files, and on ESM-2.

python experiments/real_profiles.py --archive tg.tar.xz --workdir runs/real_profiles

The archive holds `TG/index.tsv` (file, fold_no, lengths_agree, sequence), `TG/pssm/FILE` and `TG/ss/FILE`.
"""

import csv
import tarfile
from pathlib import Path

import numpy as np
import script
from absl import flags
from ml_collections import ConfigDict
from scipy.special import softmax
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fold_jax
from fold_jax.io.fasta import write_fasta
from fold_jax.io.labels import Domain, group_numbers
from fold_jax.training.config import default_config, load_config
from fold_jax.workflows.dataset import open_store, stored_features

ARCHIVE = flags.DEFINE_string("archive", None, "the TG set", required=True)
WORKDIR = flags.DEFINE_string("workdir", "runs/real_profiles", "where the files and the runs go")
STORE = flags.DEFINE_string("store", None, "the feature store's folder")
PARTS = flags.DEFINE_integer("parts", 1, "how many thirds of the set are held out in turn", 1, 3)


def unpack(archive: str, workdir: Path) -> list[Domain]:
    """Leaves `inputs/ID.pssm` and `inputs/ID.ss`. TG has folds alone, so each domain is a superfamily of its own."""
    with tarfile.open(archive) as members:
        members.extractall(workdir, filter="data")
    with (workdir / "TG/index.tsv").open(encoding="utf-8") as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["lengths_agree"] == "1"]
    (workdir / "inputs").mkdir(exist_ok=True)
    for kind in "pssm", "ss":
        for path in (workdir / "TG" / kind).iterdir():
            path.replace(workdir / "inputs" / f"{path.name}.{kind}")
    return [Domain(row["file"], row["sequence"], f"1.{row['fold_no']}.{n}.1") for n, row in enumerate(rows, 1)]


def small_network(data: Path, **features: str) -> ConfigDict:
    config = default_config()
    config.update(data=str(data), loss="lmcl", precision="float32")
    config.features.update(tracks=("residues", "pssm", "structure"), **features)
    config.encoder.update(filters=(16, 64), units=64, dim=128)
    config.sampling.batch_size = 32
    config.lmcl.update(epochs=20, learning_rate=5e-3, schedule="cosine", margin=0.25)
    return config


def bigrams(pssm: np.ndarray, structure: np.ndarray) -> np.ndarray:
    """How often each column of the profile or the structure follows each other one."""
    shares = np.hstack([softmax(pssm.astype(float) * np.log(2) / 2, axis=1), structure])
    return np.sqrt(shares[:-1].T @ shares[1:] / len(shares)).ravel()


def hits(domains: list[Domain], train: np.ndarray, test: np.ndarray, run: Path, **features: str) -> np.ndarray:
    """Whether each test domain gets its fold: from the network's nearest neighbour, and from an SVM on bigrams."""
    run.mkdir(parents=True, exist_ok=True)
    write_fasta(run / "train.fa", (domains[index].record for index in train))
    config, folds = small_network(run, **features), group_numbers([domain.label for domain in domains], "fold")
    inputs = stored_features(open_store(load_config(config), domains, STORE.value), domains)
    model = fold_jax.Model(fold_jax.train(config, run, store=STORE.value), precision=config.precision)
    vectors = model.embedder(inputs)
    nearest = folds[train][(vectors[test] @ vectors[train].T).argmax(1)]
    counts = np.array([bigrams(pssm, structure) for _, pssm, structure in inputs])
    svm = make_pipeline(StandardScaler(), SVC(C=10)).fit(counts[train], folds[train])
    return np.array([nearest, svm.predict(counts[test])]) == folds[test]


def summary(values: np.ndarray) -> dict[str, float]:
    return {"percent": 100 * values.mean(), "standard_error": 100 * values.std(ddof=1) / len(values) ** 0.5}


def main(_: list[str]) -> None:
    workdir = Path(WORKDIR.value)
    domains = unpack(ARCHIVE.value, workdir)
    sources = {
        "files": {"source": "files", "path": str(workdir / "inputs")},
        "esm": {"esm": "facebook/esm2_t12_35M_UR50D"},
    }
    folds = group_numbers([domain.label for domain in domains], "fold")
    splits = list(StratifiedKFold(3, shuffle=True, random_state=0).split(folds, folds))
    found = []
    for part, split in enumerate(splits[: PARTS.value]):
        found.append([hits(domains, *split, workdir / name / str(part), **given) for name, given in sources.items()])
        files, esm = np.concatenate(found, axis=-1).astype(float)
        results: dict = {"domains": len(domains), "queries": files.shape[1]}
        for method, real, stand_ins in zip(("network", "bigram_svm"), files, esm, strict=True):
            rows = {"files": real, "esm2_35M": stand_ins, "difference": stand_ins - real}
            results[method] = {name: summary(values) for name, values in rows.items()}
        script.update_results("real_profiles", results)


if __name__ == "__main__":
    script.run(main)
