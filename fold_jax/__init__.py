"""Protein fold recognition from sequence.

    >>> import fold_jax
    >>> [row.fold for row in fold_jax.predict("proteins.fa")]

Each verb of the command line is a function here. They are imported on first use, because JAX is slow to load.
"""

import importlib
from typing import TYPE_CHECKING, Any

from fold_jax.errors import FoldJaxError

if TYPE_CHECKING:
    from fold_jax.workflows.benchmark import benchmark
    from fold_jax.workflows.classify import classify
    from fold_jax.workflows.data import data
    from fold_jax.workflows.embed import embed
    from fold_jax.workflows.evaluate import evaluate
    from fold_jax.workflows.extract import extract_features
    from fold_jax.workflows.forest import forest
    from fold_jax.workflows.index import index
    from fold_jax.workflows.model import Model
    from fold_jax.workflows.pairs import pairs
    from fold_jax.workflows.plot import plot
    from fold_jax.workflows.predict import Prediction, predict
    from fold_jax.workflows.prototypes import prototypes
    from fold_jax.workflows.search import Hit, search
    from fold_jax.workflows.svm import svm
    from fold_jax.workflows.sweep import sweep
    from fold_jax.workflows.train import train

__all__ = [
    "FoldJaxError",
    "Hit",
    "Model",
    "Prediction",
    "benchmark",
    "classify",
    "data",
    "embed",
    "evaluate",
    "extract_features",
    "forest",
    "index",
    "pairs",
    "plot",
    "predict",
    "prototypes",
    "search",
    "svm",
    "sweep",
    "train",
]
_MODULES = {"Hit": "search", "Model": "model", "Prediction": "predict", "extract_features": "extract"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fold_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fold_jax.workflows.{_MODULES.get(name, name)}"), name)
