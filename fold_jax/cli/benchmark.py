"""fold-jax benchmark TASK [flags]

Times a task on this machine's devices, with made-up input and no download. TASK and its --size:
  train        steps of the paper's ResCNN-BGRU at batch 64, on SCOPe-like lengths
  encoder      domains through the same network
  cnn_blstm    training steps of DeepSVM-fold's profile network at batch 64
  dcnn_blstm   training steps of its contact network
  esm          sequences through ESM-2 150M
  prototypes   Thomson steps on 1154 x 512
  search       templates to search for 1,000 queries
"""

import json

from absl import flags

import fold_jax
from fold_jax.cli import options
from fold_jax.io.files import text_output

OPERANDS = 1


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("size", None, "how much work to time (default: by task and device)", 1, flag_values=values)
    options.define_precision(values)
    flags.DEFINE_bool("json", False, "print JSON instead of a table", values)
    options.define_out(values)


def run(call: options.Call) -> None:
    with text_output(call.flags.out) as out:
        results = fold_jax.benchmark(call.operands[0], size=call.flags.size, precision=call.flags.precision)
        cells = (str(round(value, 3) if isinstance(value, float) else value) for value in results.values())
        print(
            json.dumps(results, indent=2) if call.flags.json else "\t".join(results) + "\n" + "\t".join(cells), file=out
        )
