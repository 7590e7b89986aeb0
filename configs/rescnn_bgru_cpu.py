"""`rescnn_bgru`, narrow and short enough for a CPU.

fold-jax train --config rescnn_bgru_cpu --workdir runs/rescnn_bgru_cpu
"""

from fold_jax.configs import _cpu, rescnn_bgru
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return _cpu.shrink(rescnn_bgru.get_config())
