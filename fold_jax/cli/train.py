"""fold-jax train --config C --workdir W [--config.x=y ...] [flags]

Trains through all stages on every device present, and leaves a model that `--model W` loads.
The same command goes on where an interrupted run stopped.
"""

from absl import flags

import fold_jax
from fold_jax.cli import options

OPERANDS = 0


def define(values: flags.FlagValues) -> None:
    options.define_config(values, None)
    flags.DEFINE_string("workdir", None, "the folder for checkpoints, metrics and the model", values, required=True)
    flags.DEFINE_bool("distributed", False, "join the other hosts of a TPU pod, a Slurm job or an MPI job", values)
    flags.DEFINE_string("coordinator", None, "HOST:PORT of process 0, to join hosts without a cluster manager", values)
    flags.DEFINE_integer("processes", None, "with --coordinator: how many processes there are", 1, flag_values=values)
    flags.DEFINE_integer("process_id", None, "with --coordinator: this one's number, from 0", 0, flag_values=values)


def run(call: options.Call) -> None:
    from fold_jax.progress import say
    from fold_jax.training.hosts import join_hosts

    given = call.flags
    if given.distributed or given.coordinator or given.processes or given.process_id is not None:
        join_hosts(given.coordinator, given.processes, given.process_id)
    folder = fold_jax.train(given.config, given.workdir, overrides=call.config_overrides(), store=given.store)
    say(f"The model is in {folder}")
