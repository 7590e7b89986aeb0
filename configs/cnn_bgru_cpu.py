"""`cnn_bgru`, narrow and short enough for a CPU.

fold-jax train --config cnn_bgru_cpu --workdir runs/cnn_bgru_cpu
"""

from fold_jax.configs import _cpu, cnn_bgru
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return _cpu.shrink(cnn_bgru.get_config())
