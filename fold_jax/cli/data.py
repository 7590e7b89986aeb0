"""fold-jax data [--out FOLDER] [flags]

Writes a training set: drops the domains that resemble a test set, and splits the rest.
Needs MMseqs2, BLAST+ and CD-HIT.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 0


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "data", "the new folder to write", values)
    flags.DEFINE_string("domains", None, "a labelled FASTA file (default: download SCOPe 2.08 at 40%)", values)
    flags.DEFINE_string("test", None, "a FASTA file to keep out of training (default: download LINDAHL)", values)
    flags.DEFINE_string("chains", None, "an ASTRAL file whose headers give ranges (default: the domains' file)", values)
    flags.DEFINE_enum("split", "family", ["family", "superfamily"], "what validation holds out whole", values)
    flags.DEFINE_float("valid_fraction", 0.05, "the share of domains to hold out", flag_values=values)
    flags.DEFINE_integer("seed", 0, "of the split", 0, flag_values=values)


def run(call: options.Call) -> None:
    counts = fold_jax.data(**call.flags.flag_values_dict())
    print("file\trecords", *(f"{name}\t{count}" for name, count in counts.items()), sep="\n")
