"""fold-jax sweep --config C --workdir W [--scales 30,50] [--margins 0.2,0.4] [--config.x=y ...] [flags]

Cross-validates by family, and prints the accuracy of fold classification at each scale and margin.
The same command goes on where an interrupted run stopped, and longer lists add to it.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 0


def define(values: flags.FlagValues) -> None:
    options.define_config(values, None)
    flags.DEFINE_string("workdir", None, "the folder for checkpoints, metrics and results", values, required=True)
    flags.DEFINE_list("scales", None, "values of LMCL's scale (default: the config's)", values)
    flags.DEFINE_list("margins", None, "values of LMCL's margin (default: the config's)", values)
    flags.DEFINE_integer("parts", 5, "that the families are split into; each is held out once", flag_values=values)
    options.define_out(values)


def run(call: options.Call) -> None:
    given = {name: value for name, value in call.flags.flag_values_dict().items() if name != "esm"}
    fold_jax.sweep(**given, overrides=call.config_overrides())
