"""A fitted forest as one safetensors file."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fold_jax.errors import FoldJaxError
from fold_jax.features.tracks import FeatureConfig
from fold_jax.fusion.columns import Columns
from fold_jax.fusion.trees import Trees
from fold_jax.io.files import PathLike
from fold_jax.io.versions import check_stamp, stamp


@dataclasses.dataclass(frozen=True)
class Card:
    """What a forest was fitted on."""

    columns: dict[str, str]  # each one's name, and for people, where it came from
    features: FeatureConfig | None  # of the tracks behind our own measures; None if a table stood in their place
    source: str  # the key of the source of those tracks


@dataclasses.dataclass(frozen=True)
class Forest:
    """The trees, with the columns that they split."""

    path: PathLike
    card: Card
    trees: Trees

    def order(self, names: Sequence[str]) -> list[int]:
        """Where the forest's columns are among `names`."""
        for name, origin in self.card.columns.items():
            if name not in names:
                raise FoldJaxError(f"{self.path}: needs the column {name}, which came from {origin}; give that too")
        return list(map(names.index, self.card.columns))

    def scoring(self, columns: Columns) -> Columns:
        """One column, of the forest's scores."""
        order = self.order(columns.names)
        return Columns(["forest"], lambda pairs: self.trees(columns.of(pairs)[:, order])[:, None])


def write_forest(path: Path, card: Card, trees: Trees) -> None:
    """Not `save_file`, whose files only their owner can read."""
    path.write_bytes(save(trees._asdict(), stamp("forest") | {"card": json.dumps(dataclasses.asdict(card))}))


def read_forest(path: PathLike) -> Forest:
    """Opens what `write_forest` wrote."""
    if not Path(path).is_file():
        raise FoldJaxError(f"{path}: no such forest file; `fold-jax forest` makes one")
    try:
        with safe_open(Path(path), "numpy") as file:
            check_stamp(path, "forest", file.metadata())
            card = msgspec.json.decode(file.metadata()["card"], type=Card)
            trees = Trees(*map(file.get_tensor, Trees._fields))
        nodes = trees.children.shape[1]
        if (
            {trees.column.shape, trees.threshold.shape, trees.share.shape} != {trees.children.shape[:2]}
            or not ((trees.column >= 0) & (trees.column < len(card.columns))).all()
            or not ((trees.children >= 0) & (trees.children < nodes)).all()
            or not np.isfinite(trees.share).all()
        ):
            raise ValueError("its arrays disagree")
    except (OSError, KeyError, IndexError, ValueError, SafetensorError) as error:
        raise FoldJaxError(f"{path}: not a fold_jax forest, or a damaged one") from error
    return Forest(path, card, trees)
