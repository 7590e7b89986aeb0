"""`deepfr` on small maps from ESM-2 35M, sized to train in minutes on one core.

fold-jax train --config deepfr_cpu --workdir runs/deepfr_cpu
"""

from fold_jax.configs import deepfr
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = deepfr.get_config()
    config.update(optimizer="adamw", weight_decay=0.05)
    config.features.update(esm="facebook/esm2_t12_35M_UR50D", image=96, pixel=2)
    config.encoder.update(length=86, filters=(16, 48, 64, 64, 64), widths=(5, 3, 3, 3, 3), strides=(2, 1, 1, 1, 1))
    config.encoder.update(dense=512, dropout=0.2)
    config.sampling.balance = 0.5
    config.softmax.update(epochs=12, learning_rate=3e-3, schedule="cosine")
    return config
