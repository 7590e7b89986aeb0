"""All three stages on the smallest ESM-2, to try the commands: a minute for a few hundred domains.

fold-jax train --config tiny --config.data=labelled.fa --workdir runs/tiny
"""

from ml_collections import ConfigDict

from fold_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.features.update(esm="facebook/esm2_t6_8M_UR50D", layers=(5,), stride=4)
    config.encoder.update(blocks=1, filters=(16, 64), units=32, dim=64, summary="mean")
    config.sampling.batch_size = 32
    config.softmax.update(epochs=3, learning_rate=3e-3, schedule="cosine")
    config.prototypes.steps = 200
    config.lmcl.update(epochs=10, learning_rate=3e-3, schedule="cosine", margin=0.2, warm_start=True)
    return config
