"""fold-jax classify IN.fa --svm F [flags]

Prints the fold that a fitted DeepSVM-fold gives each record, taken as one domain.
The same command goes on where an interrupted run stopped.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options
from fold_jax.cli.svm import define_views, open_views

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("svm", None, "the file that `svm` wrote", values, required=True)
    define_views(values, None, "its models, in their order, if they have moved since")
    options.define_names(values)
    options.define_out(values)
    options.define_shard(values)


def run(call: options.Call) -> None:
    from fold_jax.workflows.svm import read_svm

    given = call.flags
    changed = given.models or given.esm or given.inputs or given.precision != "auto"
    models = open_views(given, given.models or read_svm(given.svm)[1].models) if changed else None
    fold_jax.classify(call.operands[0], given.svm, given.out, models=models, names=given.names, shard=given.shard)
