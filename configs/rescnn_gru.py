"""FoldHSphere's ResCNN-GRU: `rescnn_bgru` with one direction.

fold-jax train --config rescnn_gru --workdir runs/rescnn_gru
"""

from fold_jax.configs import rescnn_bgru
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = rescnn_bgru.get_config()
    config.encoder.bidirectional = False
    config.lmcl.margin = 0.25  # as for CNN-GRU: the paper finds that large margins suit two directions
    return config
