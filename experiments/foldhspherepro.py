"""FoldHSpherePro on LINDAHL under its three protocols, beside each cosine alone.

python experiments/foldhspherepro.py --data data --workdir runs/foldhspherepro [--models runs/deepfr]

The work folder keeps LINDAHL's pair measures and each model's embeddings, so a run with further models repeats neither.
"""

from pathlib import Path

import script
from absl import app, flags
from inputs import DATA, STORE

import fold_jax

HALVES = flags.DEFINE_list("halves", "data/half_a.txt,data/half_b.txt", "LE_a and LE_b")
WORKDIR = flags.DEFINE_string("workdir", "runs/foldhspherepro", "for the measures, the embeddings and the forest")
MODELS = flags.DEFINE_list("models", "", "further models beside base, such as the contact network")
BASE = flags.DEFINE_string(
    "base_embeddings", None, "base's embeddings of LINDAHL, if `fold-jax embed` made them before"
)


def embeddings_of(model: fold_jax.Model, test: Path, workdir: Path) -> Path:
    if model.name == "base" and BASE.value:
        return Path(BASE.value)
    if not (path := workdir / f"{model.card.fingerprint}.h5").exists():
        fold_jax.embed(test, path, model=model)
    return path


def main(_: list[str]) -> None:
    data, workdir = Path(DATA.value), Path(WORKDIR.value)
    test, table, forest = data / "test.fa", workdir / "pairs.tsv", workdir / "forest.safetensors"
    workdir.mkdir(parents=True, exist_ok=True)
    if not table.exists():
        fold_jax.pairs(test, table, store=STORE.value)
    models = {Path(name).name: fold_jax.Model(name) for name in ["base", *MODELS.value]}
    if len(models) <= len(MODELS.value):
        raise app.UsageError("the models' folders need different names, which head the results")
    files = {name: embeddings_of(model, test, workdir) for name, model in models.items()}

    def score(row: str, **method: object) -> None:
        results = fold_jax.evaluate(test, halves=HALVES.value, **method)
        del results["source"]  # it holds paths
        script.update_results("foldhspherepro", {row: results})

    for name, file in files.items():
        score(f"cosine: {name}", embeddings=file)
    names, features = "+".join(models), {"scores": table, "embeddings": list(files.values())}
    score(f"forests of LINDAHL's pairs: {names}", fusion="forest", **features)
    fold_jax.forest(
        data / "valid.fa", forest, templates=data / "train.fa", models=list(models.values()), store=STORE.value
    )
    score(f"forest of training domains: {names}", forest=forest, **features)


if __name__ == "__main__":
    script.run(main)
