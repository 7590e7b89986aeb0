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
