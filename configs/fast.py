"""The shipped `fast` model: the recipe of `base` on ten layers of ESM-2 35M, narrower and without waves.

fold-jax data --out data
fold-jax train --config fast --workdir runs/fast
"""

from fold_jax.configs import base
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = base.get_config()
    config.features.update(esm="facebook/esm2_t12_35M_UR50D", layers=tuple(range(3, 11)))
    config.encoder.update(filters=(32, 128), units=64, dim=64, input_dropout=0.5)
    config.sampling.crop = 0.4
    config.lmcl.update(scale=16.0, margin=0.3)
    config.shortcut.update(dim=192, ridge=0.1, weight=1.0, order=0.0)
    return config
