"""The shipped `fast` model: the recipe of `base` on five of ESM-2 35M's first ten layers, and narrower.

fold-jax data --out data
fold-jax train --config fast --workdir runs/fast
"""

from fold_jax.configs import base
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = base.get_config()
    config.features.update(esm="facebook/esm2_t12_35M_UR50D", layers=(4, 6, 8, 9, 10))
    config.encoder.update(filters=(32, 64), units=64, dim=64)
    config.sampling.crop = 0.4
    config.lmcl.update(epochs=30, scale=16.0, margin=0.3)
    config.shortcut.update(dim=248, ridge=0.1)
    return config
