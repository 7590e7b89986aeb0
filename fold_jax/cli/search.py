"""fold-jax search IN.fa --library L [flags]

Prints each sequence's best templates in a library that `index` made.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options, pairs

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("library", None, "the library's file", values, required=True)
    flags.DEFINE_integer("top_k", 10, "templates for each query", 1, flag_values=values)
    options.define_model(values)
    flags.DEFINE_string("forest", None, "a file that `fold-jax forest` wrote, to rank the best hits again", values)
    pairs.define_places(values)
    options.define_names(values)
    options.define_out(values)
    options.define_shard(values)


def run(call: options.Call) -> None:
    fold_jax.search(call.operands[0], **pairs.keywords(call))
