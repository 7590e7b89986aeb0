"""DeepFR's DCNN on contact maps, whose cosine is an input of FoldHSpherePro. It wants an accelerator.

fold-jax train --config deepfr --workdir runs/deepfr
"""

from ml_collections import ConfigDict

from fold_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.loss = "softmax"
    config.features.update(tracks=("contacts",), image=256)
    config.encoder.update(network="dcnn", length=227, filters=(96, 192, 384, 384, 192), widths=(7, 5, 3, 3, 3))
    config.encoder.update(strides=(2, 2, 1, 1, 1), pools=(2, 2, 1, 1, 2))
    config.encoder.update(summary="flat", dense=2048, dim=1024, dropout=0.5)
    return config
