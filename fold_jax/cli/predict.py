"""fold-jax predict IN.fa [flags]

Prints each domain of each sequence, with its fold. IN.fa may be gzipped, or `-` for standard input.
The same command goes on where an interrupted run stopped.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("whole_chain", False, "treat each record as one domain", values)
    flags.DEFINE_string("report", None, "also write this HTML page", values)
    flags.DEFINE_string("library", None, "take labels from this library instead of SCOPe", values)
    options.define_names(values)
    options.define_out(values)
    options.define_shard(values)
    options.define_model(values)


def run(call: options.Call) -> None:
    fold_jax.predict(call.operands[0], **call.with_model())
