"""Validation splits that hold out whole families or superfamilies."""

import collections
from collections.abc import Sequence

import numpy as np

from fold_jax.errors import FoldJaxError
from fold_jax.io.labels import Domain, ancestor


def split_domains(
    domains: Sequence[Domain], level: str = "family", fraction: float = 0.05, seed: int = 0
) -> tuple[list[Domain], list[Domain]]:
    """Training and validation domains, with whole groups drawn at random until `fraction` is held out.

    Three kinds of group stay in training: a fold's last; one that would be over a twentieth of the
    validation set (and over 10 domains); and SCOPe's family 0, which is "not yet assigned to a family".
    """
    if level not in ("family", "superfamily") or not 0 <= fraction < 1:
        raise FoldJaxError("a split is by family or superfamily, with a fraction of at least 0 and under 1")
    sizes = collections.Counter(ancestor(domain.label, level) for domain in domains)
    left = collections.Counter(ancestor(group, "fold") for group in sizes)
    wanted = fraction * len(domains)
    held, count = set(), 0
    for group in np.random.default_rng(seed).permutation(sorted(sizes)).tolist():
        fold = ancestor(group, "fold")
        if count < wanted and left[fold] > 1 and sizes[group] <= max(10, wanted / 20) and not group.endswith(".0"):
            held.add(group)
            left[fold] -= 1
            count += sizes[group]
    is_held = [ancestor(domain.label, level) in held for domain in domains]
    train, valid = ([d for d, out in zip(domains, is_held, strict=True) if out == side] for side in (False, True))
    return train, valid


def family_parts(labels: Sequence[str], parts: int, seed: int = 0) -> np.ndarray:
    """Each domain's part of a cross-validation, from 0. A family lies whole in one part.

    Families are dealt out from the largest, each to the part that has the fewest domains of its fold, and of those
    the fewest in all. So a fold with a second family is in training whichever part is held out.
    """
    families = [ancestor(label, "family") for label in labels]
    sizes = collections.Counter(families)
    if not 2 <= parts <= len(sizes):
        raise FoldJaxError(f"cross-validation needs from 2 parts to one for each family ({len(sizes)}), not {parts}")
    totals, part_of = np.zeros(parts, int), {}
    by_fold: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(parts, int))
    for family in sorted(np.random.default_rng(seed).permutation(sorted(sizes)).tolist(), key=lambda f: -sizes[f]):
        of_fold = by_fold[ancestor(family, "fold")]
        part = part_of[family] = np.lexsort((totals, of_fold))[0]
        of_fold[part] += sizes[family]
        totals[part] += sizes[family]
    return np.array([part_of[family] for family in families])
