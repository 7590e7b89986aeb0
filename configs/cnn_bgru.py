"""FoldHSphere's CNN-BGRU: `rescnn_bgru` with two plain convolutions.

fold-jax train --config cnn_bgru --workdir runs/cnn_bgru
"""

from fold_jax.configs import rescnn_bgru
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = rescnn_bgru.get_config()
    config.encoder.update(residual=False, filters=(128, 256))
    return config
