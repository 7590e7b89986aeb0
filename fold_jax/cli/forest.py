"""fold-jax forest LABELLED.fa --out F (--model M | --embeddings A.h5[,B.h5] | --scores S) [flags]

Fits FoldHSpherePro's forest, for `search --forest` and `evaluate --forest`.
LABELLED.fa should hold domains that the models were not trained on, such as valid.fa.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options, pairs

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "the file to write", values, required=True)
    flags.DEFINE_string("templates", None, "further labelled domains to pair them with, such as train.fa", values)
    flags.DEFINE_string("scores", None, "rows of `query template score...`, in place of the built-in measures", values)
    pairs.define_features(values)


def run(call: options.Call) -> None:
    from fold_jax.progress import say

    count = fold_jax.forest(call.operands[0], **pairs.keywords(call))
    say(f"{call.flags.out}: fitted on {count:,} pairs")
