"""fold-jax pairs IN.fa [flags]

Prints FoldHSpherePro's features for every pair of sequences: composition, alignments, structure, and any cosines.
"""

from collections.abc import Sequence
from typing import Any

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 1


def define_places(values: flags.FlagValues) -> None:
    """The flags that even a stored forest needs: `--models`, `--profiles` and `--store`."""
    flags.DEFINE_list("models", None, "further models, with commas between, whose cosines are features too", values)
    text = "the place of the pair features' tracks: an ESM-2 (default: 35M), a folder of files, or a BLAST database"
    flags.DEFINE_string("profiles", None, text, values)
    options.define_store(values)


def define_features(values: flags.FlagValues, embeddings: str = "each gives a cosine") -> None:
    """All the flags that choose a pair's features, but `--scores`."""
    options.define_model(values, default=None)
    flags.DEFINE_list("embeddings", None, f"HDF5 files of one vector for each id; {embeddings}", values)
    flags.DEFINE_list("tracks", None, "for pair features: some of pssm,psfm,structure,exposure (default: all)", values)
    flags.DEFINE_enum("source", None, ["esm", "files", "psiblast"], "of those tracks (default: esm)", values)
    define_places(values)


def keywords(call: options.Call, but: Sequence[str] = ()) -> dict[str, Any]:
    """The flags as a verb's keyword arguments, with any models opened."""
    given = call.flags
    named = {name: given[name].value for name in given if name not in ("esm", "inputs", "precision", *but)}
    models = [fold_jax.Model(name, precision=given.precision) for name in given.models or []]
    return named | {"model": call.model() if given.model else None, "models": models}


def define(values: flags.FlagValues) -> None:
    define_features(values)
    options.define_out(values)


def run(call: options.Call) -> None:
    fold_jax.pairs(call.operands[0], **keywords(call))
