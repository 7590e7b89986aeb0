"""fold-jax plot KIND SOURCE[,SOURCE...] --out F.png [--labels L.fa] [flags]

Draws a figure of the papers, with a panel for each source.

  KIND        SOURCE                      shows
  curves      a workdir                   loss and accuracy by step, for each stage
  sweep       a table of `sweep`          cross-validation accuracy by margin
  prototypes  a workdir, or a .npy file   cosines within and between structural classes
  cosines     HDF5 from `embed`           cosines of pairs of the same fold and of other folds
  map         the same                    a 2-D map by t-SNE
  heatmap     the same                    the cosines between domains, clustered
  bicluster   the same                    domains by features, each clustered
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 2


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "the .png, .svg or .pdf file to write", values, required=True)
    text = "a FASTA file with headers like `>id a.1.1.2`: the embedded domains, or for prototypes the training set"
    flags.DEFINE_string("labels", None, text, values)
    flags.DEFINE_list("folds", None, "those to show in a map, heatmap or bicluster (default: the largest)", values)


def run(call: options.Call) -> None:
    kind, sources = call.operands
    fold_jax.plot(kind, sources.split(","), call.flags.out, labels=call.flags.labels, folds=call.flags.folds or ())
