"""`rescnn_gru`, narrow and short enough for a CPU.

fold-jax train --config rescnn_gru_cpu --workdir runs/rescnn_gru_cpu
"""

from fold_jax.configs import _cpu, rescnn_gru
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return _cpu.shrink(rescnn_gru.get_config())
