"""fold-jax features IN.fa [flags]

Fills the feature store with what a config trains on. It goes on where it was stopped.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    options.define_config(values, "base")
    flags.DEFINE_list("tracks", None, "further tracks to compute in the same pass, such as psfm,contacts", values)


def run(call: options.Call) -> None:
    from fold_jax.progress import say

    count = fold_jax.extract_features(
        call.operands[0],
        config=call.flags.config,
        tracks=call.flags.tracks or (),
        overrides=call.config_overrides(),
        store=call.flags.store,
    )
    say(f"{count:,} sequences added to the store")
