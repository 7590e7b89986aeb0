"""DeepSVM-fold's DCNN-BLSTM on contact maps, with the sizes of DeepFR's layers. It wants an accelerator.

fold-jax train --config deepsvm_contacts --workdir runs/deepsvm_contacts
"""

from fold_jax.configs import deepfr
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = deepfr.get_config()
    config.encoder.update(network="dcnn_blstm", pools=(2, 2, 1, 1, 1), units=256, position_dense=256)
    return config
