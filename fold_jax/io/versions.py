"""The stamp that every stored format carries."""

from collections.abc import Mapping
from typing import Any

from fold_jax.errors import FoldJaxError
from fold_jax.io.files import PathLike

VERSIONS = {"model": 2, "library": 1, "training run": 1, "feature store": 1, "forest": 1, "svm": 1}


def stamp(kind: str) -> dict[str, str]:
    """The fields that name a format and its version."""
    return {"format": f"fold_jax {kind}", "version": str(VERSIONS[kind])}


def check_stamp(path: PathLike, kind: str, fields: Any) -> None:
    """Refuses another format, or a version from a later release."""
    if not isinstance(fields, Mapping) or fields.get("format") != f"fold_jax {kind}":
        raise FoldJaxError(f"{path}: not a fold_jax {kind}")
    if fields.get("version") not in [str(number) for number in range(1, VERSIONS[kind] + 1)]:
        raise FoldJaxError(
            f"{path}: has {kind} format version {fields.get('version')}, "
            f"but this release reads up to version {VERSIONS[kind]}; upgrade fold_jax"
        )
