"""DeepSVM-fold's CNN-BLSTM on PSFMs.

fold-jax train --config deepsvm_psfm --workdir runs/deepsvm_psfm
"""

from fold_jax.configs import deepsvm_pssm
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = deepsvm_pssm.get_config()
    config.features.tracks = ("psfm",)
    return config
