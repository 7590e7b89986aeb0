"""fold-jax features IN.fa [flags]

Fills the feature store with what a config trains on. It goes on where it was stopped.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    options.define_config(values, "base")


def run(call: options.Call) -> None:
    from fold_jax.progress import say

    count = fold_jax.extract_features(
        call.operands[0], config=call.flags.config, overrides=call.config_overrides(), store=call.flags.store
    )
    say(f"{count:,} sequences added to the store")
