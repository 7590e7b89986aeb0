"""`deepsvm_pssm` on ESM-2 35M, sized to train in minutes on one core.

fold-jax train --config deepsvm_pssm_cpu --workdir runs/deepsvm_pssm_cpu
"""

from fold_jax.configs import deepsvm_pssm
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = deepsvm_pssm.get_config()
    config.update(optimizer="adamw", weight_decay=0.05)
    config.features.esm = "facebook/esm2_t12_35M_UR50D"
    config.encoder.update(length=320, filters=(128,), widths=(9,), pools=(5,), units=96, position_dense=256)
    config.encoder.update(summary="mean", dense=512, dropout=0.2, input_dropout=0.1)
    config.sampling.update(crop=0.2, balance=0.5)
    config.softmax.update(epochs=12, learning_rate=3e-3, schedule="cosine")
    return config
