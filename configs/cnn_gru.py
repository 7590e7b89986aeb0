"""FoldHSphere's CNN-GRU: `cnn_bgru` with one direction.

fold-jax train --config cnn_gru --workdir runs/cnn_gru
"""

from fold_jax.configs import cnn_bgru
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = cnn_bgru.get_config()
    config.encoder.bidirectional = False
    config.lmcl.margin = 0.25
    return config
