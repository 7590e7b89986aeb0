"""fold-jax prototypes --out P.npy [flags]

Spreads unit vectors over the hypersphere by a Thomson loss, and saves them as [fold, dim].
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 0


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "the .npy file to write", values, required=True)
    flags.DEFINE_integer("folds", 1154, "how many prototypes", flag_values=values)
    flags.DEFINE_integer("dim", 512, "their dimension", flag_values=values)
    start = "instead of random vectors: a [fold, dim] .npy matrix, or a workdir, for its softmax weights"
    flags.DEFINE_string("initial", None, start, values)
    flags.DEFINE_string("loss", "sum", "sum (Equation 6), maxcos (Equation 7) or penalty (Equation 5)", values)
    flags.DEFINE_float("penalty", 1000, "Equation 5's lambda, which holds the vectors to length 1", flag_values=values)
    flags.DEFINE_integer("steps", 1020, "of Adam", flag_values=values)
    flags.DEFINE_float("learning_rate", 1e-3, "of Adam", flag_values=values)
    flags.DEFINE_float("exponent", 2, "a pair's energy is its distance to the power minus this", flag_values=values)
    flags.DEFINE_integer("starts", 1, "optimised side by side; the best is kept", flag_values=values)
    flags.DEFINE_integer("seed", 0, "of the random starts", flag_values=values)


def run(call: options.Call) -> None:
    fold_jax.prototypes(**call.flags.flag_values_dict())
