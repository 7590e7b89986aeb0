"""`deepsvm_contacts` on small maps from ESM-2 35M, sized to train in minutes on one core.

fold-jax train --config deepsvm_contacts_cpu --workdir runs/deepsvm_contacts_cpu
"""

from fold_jax.configs import deepfr_cpu
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = deepfr_cpu.get_config()
    config.encoder.update(network="dcnn_blstm", pools=(2, 2, 1, 1, 1), units=96, position_dense=256, summary="mean")
    return config
