"""`cnn_gru`, narrow and short enough for a CPU.

fold-jax train --config cnn_gru_cpu --workdir runs/cnn_gru_cpu
"""

from fold_jax.configs import _cpu, cnn_gru
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return _cpu.shrink(cnn_gru.get_config())
