"""The shipped `base` model: a ResCNN-BGRU with Thomson LMCL on ESM-2 150M, sized to train on two cores.

fold-jax data --out data
fold-jax train --config base --workdir runs/base
"""

from ml_collections import ConfigDict

from fold_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.update(optimizer="adamw", weight_decay=0.05)
    config.features.update(layers=(10, 14, 17, 22, 26), stride=8)
    config.encoder.update(filters=(64, 128), units=128, dim=128, dropout=0.3, input_dropout=0.3, summary="mean")
    config.sampling.update(length_noise=0.2, crop=0.2, balance=0.5)
    config.softmax.update(epochs=2, learning_rate=2e-3, schedule="cosine")
    config.prototypes.steps = 200
    config.lmcl.update(epochs=10, learning_rate=2e-3, schedule="cosine", warm_start=True)
    config.shortcut.update(dim=384, weight=2.5, order=0.3)
    config.splitter.steps = 1000
    return config
