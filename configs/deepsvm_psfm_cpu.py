"""`deepsvm_psfm` on ESM-2 35M, sized to train in minutes on one core.

fold-jax train --config deepsvm_psfm_cpu --workdir runs/deepsvm_psfm_cpu
"""

from fold_jax.configs import deepsvm_pssm_cpu
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = deepsvm_pssm_cpu.get_config()
    config.features.tracks = ("psfm",)
    return config
