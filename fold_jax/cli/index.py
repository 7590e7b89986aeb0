"""fold-jax index LABELLED.fa --out L [flags]

Makes a template library from sequences with headers like `>id label`.
Given a library instead, embeds its sequences again.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "the library file to write", values, required=True)
    options.define_labels(values)
    flags.DEFINE_bool("add", False, "keep the library at --out, and add to it", values)
    options.define_model(values)


def run(call: options.Call) -> None:
    from fold_jax.progress import say

    count = fold_jax.index(call.operands[0], **call.with_model())
    say(f"{call.flags.out}: {count:,} templates")
