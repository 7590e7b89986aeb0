"""fold-jax predict IN.fa [flags]

Prints the fold of each sequence. IN.fa may be gzipped, or `-` for standard input.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    flags.DEFINE_bool("whole_chain", False, "treat each record as one domain (this release always does)", values)
    options.define_names(values)
    options.define_out(values)


def run(call: options.Call) -> None:
    from fold_jax.io.tables import write_table

    with call.output(*call.operands, call.flags.names) as out:
        rows = fold_jax.predict(
            call.operands[0], model=call.model(), whole_chain=call.flags.whole_chain, names=call.flags.names
        )
        write_table(out, fold_jax.Prediction, rows)
