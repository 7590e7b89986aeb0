"""Which of ESM-2's layers should feed a model? A ridge classifier on mean-pooled layers, on validation splits.

python experiments/choose_layers.py --data data
"""

import numpy as np
import script
from inputs import DATA, STORE

from fold_jax.evaluation.ranking import cosine_scores, three_levels
from fold_jax.evaluation.splits import split_domains
from fold_jax.features.extractor import Extractor
from fold_jax.features.store import FeatureStore
from fold_jax.features.tracks import FeatureConfig
from fold_jax.io.labels import group_numbers
from fold_jax.training.shortcut import mean_features
from fold_jax.workflows.dataset import read_dataset, stored_features

LAYERS = (10, 14, 17, 20, 22, 24, 26, 28)
CHOICES = [
    *((layer,) for layer in LAYERS),
    *[(14, 22), (17, 24), (17, 26), (20, 26), (22, 28), (14, 20, 24), (14, 20, 26), (17, 22, 26), (17, 24, 28)],
    *[(14, 20, 24, 26), (17, 22, 26, 28), (10, 17, 22, 26)],
]
SPLITS, RIDGE = 3, 0.3


def main(_: list[str]) -> None:
    dataset = read_dataset(DATA.value)
    domains = dataset.train + dataset.valid
    store = FeatureStore(Extractor(FeatureConfig(layers=LAYERS)), STORE.value)
    pooled = mean_features(stored_features(store, domains)).reshape(len(domains), len(LAYERS), -1)
    pooled = (pooled - pooled.mean(0)) / pooled.std(0)
    folds = group_numbers([domain.label for domain in domains], "fold")
    targets = np.eye(folds.max() + 1, dtype=np.float32)[folds]
    held = [set(split_domains(domains, "family", 0.15, seed)[1]) for seed in range(SPLITS)]

    for choice in CHOICES:
        inputs = pooled[:, [LAYERS.index(layer) for layer in choice]].reshape(len(domains), -1)
        figures = []
        for valid in held:
            out = np.array([domain in valid for domain in domains])
            gram = inputs[~out].T @ inputs[~out] + RIDGE * len(inputs) * np.eye(inputs.shape[1], dtype=np.float32)
            outputs = inputs[out] @ np.linalg.solve(gram, inputs[~out].T @ targets[~out])
            levels = three_levels(cosine_scores(outputs), [domain.label for domain in domains if domain in valid])
            figures.append([level["top1"] for level in levels.values()])
        script.update_results(
            "layers", {",".join(map(str, choice)): dict(zip(levels, np.mean(figures, 0), strict=True))}
        )


if __name__ == "__main__":
    script.run(main)
