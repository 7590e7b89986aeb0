"""DeepSVM-fold's CNN-BLSTM on PSSMs. The paper gives the length, the layers and the last one's size.

fold-jax train --config deepsvm_pssm --workdir runs/deepsvm_pssm
"""

from ml_collections import ConfigDict

from fold_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.loss = "softmax"
    config.features.tracks = ("pssm",)
    config.encoder.update(network="cnn_blstm", length=400, filters=(256,), widths=(15,), pools=(8,), units=128)
    config.encoder.update(summary="flat", dense=1024, dim=1024, dropout=0.5)
    config.sampling.length_noise = 100.0  # batch norm after a dense layer needs batches that are alike
    return config
