"""fold-jax embed IN.fa --out E.h5 [flags]

Writes one unit vector for each sequence, as an HDF5 dataset named by the record's id.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "the HDF5 file to write", values, required=True)
    options.define_shard(values)
    options.define_model(values)


def run(call: options.Call) -> None:
    fold_jax.embed(call.operands[0], **call.with_model())
