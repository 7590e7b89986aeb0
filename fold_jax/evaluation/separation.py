"""How far apart prototypes lie on the hypersphere, and whether they keep their structural classes together."""

from collections.abc import Sequence

import numpy as np


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def structural_classes(labels: Sequence[str]) -> np.ndarray:
    """The class of each label: `a` for `a.1` or `a.1.1.2`."""
    return np.array([label.split(".")[0] for label in labels])


def angular_fisher_score(vectors: np.ndarray, groups: np.ndarray) -> float:
    """SphereFace's S_w / S_b (Liu et al. 2017), which is lower where groups are tighter and further apart.

    Each sums 1 - cosine over the vectors: with their group's mean, and between that mean and the mean of all.
    """
    units, numbers = _unit(np.asarray(vectors, float)), np.unique(groups, return_inverse=True)[1]
    sums = np.zeros((numbers.max() + 1, units.shape[1]))
    np.add.at(sums, numbers, units)
    centers = _unit(sums)[numbers]
    return float((1 - (units * centers).sum(1)).sum() / (1 - centers @ _unit(units.sum(0))).sum())


def separation(prototypes: np.ndarray, classes: np.ndarray) -> dict[str, float]:
    """In degrees, the angle to the nearest prototype and the mean angle within and between classes; and the score."""
    units = _unit(np.asarray(prototypes, float))
    angles = np.degrees(np.arccos(np.clip(units @ units.T, -1, 1)))
    others, same = ~np.eye(len(units), dtype=bool), classes[:, None] == classes
    nearest = angles.min(1, where=others, initial=180)
    return {
        "least_angle": float(nearest.min()),
        "nearest_angle": float(nearest.mean()),
        "within_classes": float(angles.mean(where=same & others)),
        "between_classes": float(angles.mean(where=~same)),
        "angular_fisher_score": angular_fisher_score(units, classes),
    }
